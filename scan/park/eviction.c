#include "scan/park/eviction.h"

#include "scan/os/pages.h"
#include "scan/os/privileges.h"
#include "scan/os/program_flags.h"
#include "scan/park/checksum.h"
#include "scan/park/copy.h"
#include "scan/park/evidence.h"
#include "scan/park/selection.h"
#include "scan/park/writers.h"

#include <sys/mman.h>

enum { MOST_PIECES = 1024 };
/* Where a large block was never touched, it is taken in pieces of this size. */
#define UNTOUCHED_PIECE (64 * GL_MIB)
/* Watched pages need no copy to compare with, so this much of them waits for one pause. */
#define WATCHED_BATCH (16 * GL_MIB)
/* From this size on, moving pages aside is quicker than freeing them in the pause. */
#define WORTH_MOVING (256 * GL_KIB)

/* A small span, or part of a large one. */
struct piece {
    struct gl_span *span;
    struct gl_range pages;
    size_t first_extent, copied_bytes;
    uint64_t checksum; /* of what was copied, in the debug build */
};

struct eviction {
    struct gl_parking *parking;
    struct gl_heap *heap;
    struct gl_span **next, **end; /* the spans that are left */
    uintptr_t taken_until;        /* in *next, if it is withdrawn */
    const char *passed_over;      /* why a large block was */
    size_t piece_count, aside_count;
    struct piece pieces[MOST_PIECES];    /* the batch */
    struct gl_range asides[MOST_PIECES]; /* replaced pages, to be freed after the pause */
    struct gl_copy copy;
};

/* ---- Writing a batch ---- */

static void add_piece(struct eviction *eviction, struct gl_span *span, struct gl_range rest)
{
    struct gl_copy *copy = &eviction->copy;
    struct piece *piece = &eviction->pieces[eviction->piece_count++];
    bool after_gap = piece > eviction->pieces && piece[-1].span == span && !piece[-1].copied_bytes;
    size_t bytes_before = copy->bytes;
    *piece = (struct piece){span, gl_range_clip(rest, gl_range_at(rest.start, UNTOUCHED_PIECE)),
                            copy->extent_count, 0, 0};
    if (!after_gap || gl_pages_any(piece->pages, GL_PAGES_ANONYMOUS)) {
        piece->pages.end = gl_min(rest.end, rest.start + GL_LARGEST_PIECE);
        if (!gl_copy_add(copy, piece->pages, true))
            gl_parked_want(eviction->heap, span);
    }
    piece->copied_bytes = copy->bytes - bytes_before;
    piece->checksum = GL_CHECKING ? gl_copy_checksum(copy, piece->first_extent) : 0;
    eviction->taken_until = piece->pages.end;
}

static void add_bytes(void *bytes, struct gl_range pages)
{
    *(size_t *)bytes += pages.end - pages.start;
}

/* A block that stopped halfway would only be read back. */
static bool fits_whole(struct eviction *eviction, struct gl_range pages)
{
    size_t bytes = eviction->copy.bytes;
    if (pages.end - pages.start <= GL_LARGEST_PIECE)
        return true;
    gl_pages_each(pages, GL_PAGES_ANONYMOUS, add_bytes, &bytes);
    const char *fault = gl_store_admit(&eviction->parking->store, pages.end, bytes);
    eviction->passed_over = fault ? fault : eviction->passed_over;
    return !fault;
}

static void withdraw(struct eviction *eviction, struct gl_span *span)
{
    struct gl_heap *heap = eviction->heap;
    if (!fits_whole(eviction, gl_span_range(span)) ||
        !gl_parked_withdraw(heap, span, eviction->parking->options->mode == GL_MODE_AUDIT))
        return;
    eviction->taken_until = span->base;
    /* A realloc may have extended it since it was selected (store.once). */
    if (gl_chunks_any(&heap->chunks, GL_CHUNKS_STORED, gl_span_range(span)))
        gl_parked_want(heap, span);
}

/* Returns whether it added a piece. */
static bool fill_copy(struct eviction *eviction)
{
    size_t first = eviction->piece_count;
    gl_copy_clear(&eviction->copy);
    while (eviction->next < eviction->end && eviction->piece_count < MOST_PIECES &&
           gl_copy_has_room(&eviction->copy)) {
        struct gl_span *span = *eviction->next;
        if (!span->parking)
            withdraw(eviction, span);
        struct gl_range rest = {eviction->taken_until, gl_span_range(span).end};
        if (span->parking == GL_SPAN_WITHDRAWN && rest.start < rest.end)
            add_piece(eviction, span, rest);
        else
            eviction->next++;
    }
    eviction->parking->departing_bytes += eviction->copy.bytes;
    return eviction->piece_count > first;
}

static const char *secrecy(void)
{
    /* The kernel makes a process that changes its user non-dumpable too, unasked. */
    bool secret = gl_dumps_forbidden || (!gl_credentials_changed && gl_is_undumpable());
    return secret ? "the program has made itself non-dumpable" : NULL;
}

static const char *write_run(void *store, struct gl_range pages, const void *contents)
{
    return gl_store_write(store, pages, contents);
}

static const char *write_copy(struct eviction *eviction, size_t first_piece)
{
    struct gl_parking *parking = eviction->parking;
    struct gl_store *store = &parking->store;
    /* After the copying: what the program wrote once it had asked for secrecy may be in there. */
    const char *fault = secrecy();
    size_t bytes = gl_copy_filled_bytes(&eviction->copy);
    if (!fault)
        fault = gl_store_admit(store, eviction->pieces[eviction->piece_count - 1].pages.end, bytes);
    if (fault)
        return fault;
    struct gl_chunks *chunks = &eviction->heap->chunks;
    for (size_t i = first_piece; i < eviction->piece_count; i++) {
        GL_CHECK("store.once", !gl_chunks_any(chunks, GL_CHUNKS_STORED, eviction->pieces[i].pages));
        gl_chunks_include(chunks, GL_CHUNKS_STORED, eviction->pieces[i].pages, true);
    }
    fault = gl_copy_each_filled(&eviction->copy, write_run, store);
    return fault ? fault : gl_store_flush(store, bytes);
}

/* Leaves in *written how many of the pieces are in the store. */
static const char *write_batch(struct eviction *eviction, size_t *written)
{
    struct gl_parking *parking = eviction->parking;
    *written = eviction->piece_count = 0;
    while (fill_copy(eviction)) {
        const char *fault = write_copy(eviction, *written);
        if (fault)
            return fault;
        *written = eviction->piece_count;
        if (!parking->watched || parking->departing_bytes >= WATCHED_BATCH ||
            !parking->pauser.go_on(parking->pauser.context))
            break;
    }
    return NULL;
}

/* ---- In the pause ---- */

/* Whether mapping these evicted pages anew would change nothing. */
static bool is_pristine(const struct gl_parking *parking, struct gl_range pages)
{
    const struct gl_chunks *chunks = &parking->heap->chunks;
    if (pages.start == pages.end || !gl_chunks_all(chunks, GL_CHUNKS_EVICTED, pages) ||
        !gl_chunks_all(chunks, GL_CHUNKS_STORED, pages))
        return false;
    for (uintptr_t at = pages.start; at < pages.end; at += GL_CHUNK) {
        const struct gl_span *span = gl_entry_span(gl_chunks_entry(chunks, at));
        if (gl_writers_hold(parking, span) || span->parking & GL_SPAN_WANTED ||
            span->spared_until || span->flags)
            return false;
    }
    return !gl_pages_any(pages, GL_PAGES_MAPPED) && !gl_pages_are_locked(pages);
}

/* The kernel frees a page table only when one call replaces all that it covers. */
static struct gl_range widen(const struct gl_parking *parking, struct gl_range run)
{
    const struct gl_chunks *chunks = &parking->heap->chunks;
    struct gl_range below = {gl_align_down(run.start, GL_HUGE_PAGE), run.start};
    struct gl_range above = {run.end, gl_align_up(run.end, GL_HUGE_PAGE)};
    bool one_table = above.end - below.start == GL_HUGE_PAGE;
    if (one_table && (!gl_chunks_all(chunks, GL_CHUNKS_EVICTED, below) ||
                      !gl_chunks_all(chunks, GL_CHUNKS_EVICTED, above)))
        return run;
    return (struct gl_range){is_pristine(parking, below) ? below.start : run.start,
                             is_pristine(parking, above) ? above.end : run.end};
}

static bool map_from_store(struct eviction *eviction, struct gl_range run, bool aside)
{
    struct gl_range wide = widen(eviction->parking, run);
    size_t bytes = run.end - run.start;
    long moved =
        aside ? gl_sys(SYS_mremap, run.start, bytes, bytes, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL)
              : -1;
    /* The program cannot go on over a hole. Filling it needs no further mapping. */
    while (!gl_store_map(&eviction->parking->store, wide)) {
        if (moved >= 0 &&
            gl_sys(SYS_mremap, moved, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, run.start) >= 0)
            moved = -1;
        if (moved < 0 && !gl_pages_are_unmapped(wide))
            return false;
        gl_sleep_ns(GL_MS);
    }
    if (moved < 0)
        return true;
    gl_sys(SYS_madvise, moved, bytes, MADV_DONTFORK); /* a child would never free them */
    eviction->asides[eviction->aside_count++] = gl_range_at((uintptr_t)moved, bytes);
    return true;
}

/* For neighbouring pieces. */
static bool replace(struct eviction *eviction, const struct piece *first, const struct piece *end)
{
    struct gl_parking *parking = eviction->parking;
    size_t copied_bytes = 0;
    if (first == end)
        return true;
    for (const struct piece *piece = first; piece < end; piece++) {
        GL_CHECK("park.exact", piece->checksum == gl_checksum_of_pages(piece->pages));
        copied_bytes += piece->copied_bytes;
    }
    struct gl_range run = {first->pages.start, end[-1].pages.end};
    if (!map_from_store(eviction, run, copied_bytes >= WORTH_MOVING))
        return false;
    gl_chunks_note_eviction(&eviction->heap->chunks, run, true);
    parking->departing_bytes -= copied_bytes;
    for (const struct piece *piece = first; piece < end; piece++) {
        struct gl_span *span = piece->span;
        gl_store_hold(&parking->store, span);
        if (piece->pages.end == gl_span_range(span).end) {
            parking->evicted_blocks += span->parked;
            parking->evicted_bytes += span->parked * span->slot_size;
        }
    }
    return true;
}

static bool may_replace(const struct eviction *eviction, const struct piece *piece)
{
    struct gl_parking *parking = eviction->parking;
    if (piece->span->parking != GL_SPAN_WITHDRAWN)
        return false;
    if (!parking->watched && !gl_writers_hold(parking, piece->span))
        gl_copy_each_changed(&eviction->copy, piece->first_extent, piece->pages,
                             gl_writers_hold_pages, parking);
    return !gl_writers_hold(parking, piece->span);
}

/* After the pause. It was written in vain, which must not happen cycle after cycle. */
static void give_up_on(const struct eviction *eviction, const struct piece *piece)
{
    struct gl_heap *heap = eviction->heap;
    if (eviction->parking->watched)
        gl_pages_each_written(piece->pages, false, gl_evidence_resurrect_pages, heap);
    else
        gl_copy_each_changed(&eviction->copy, piece->first_extent, piece->pages,
                             gl_evidence_resurrect_pages, heap);
    gl_evidence_spare_span(piece->span);
}

static bool has_time(const struct gl_parking *parking)
{
    return gl_now_ns() < parking->deadline_ns;
}

/* Replaces neighbouring pieces from *next on, and moves *next past them and a span that stays. */
static bool replace_run(struct eviction *eviction, const struct piece **next,
                        const struct piece *end)
{
    struct gl_parking *parking = eviction->parking;
    const struct piece *first = *next, *run_end = first + 1, *piece = first;
    while (run_end < end && run_end[-1].pages.end == run_end->pages.start)
        run_end++;
    struct gl_range run = {first->pages.start, run_end[-1].pages.end};
    if (gl_pages_are_locked(run))
        gl_writers_hold_pages(parking, run);
    else if (parking->watched)
        gl_writers_hold_written(parking, run);
    bool fit;
    while ((fit = may_replace(eviction, piece)) && ++piece < run_end &&
           (parking->watched || has_time(parking)))
        continue;
    /* All of a span that stays is passed in this pause, so that after_pause sees every write. */
    for (*next = piece; !fit && *next < end && (*next)->span == piece->span;)
        ++*next;
    return replace(eviction, first, piece);
}

static bool has_left(const struct eviction *eviction, const struct piece *piece)
{
    return gl_chunks_all(&eviction->heap->chunks, GL_CHUNKS_EVICTED, piece->pages);
}

static void after_pause(struct eviction *eviction, const struct piece *first,
                        const struct piece *end)
{
    while (eviction->aside_count) {
        struct gl_range aside = eviction->asides[--eviction->aside_count];
        gl_sys(SYS_munmap, aside.start, aside.end - aside.start);
    }
    for (const struct piece *piece = first; piece < end; piece++)
        if (!has_left(eviction, piece))
            give_up_on(eviction, piece);
    for (const struct piece *piece = first; piece < end; piece++)
        if (!has_left(eviction, piece))
            gl_parked_want(eviction->heap, piece->span);
}

static const char *replace_batch(struct eviction *eviction, size_t piece_count)
{
    struct gl_parking *parking = eviction->parking;
    const struct piece *next = eviction->pieces, *end = next + piece_count;
    const char *fault = NULL;
    while (!fault && next < end && !(fault = gl_writers_stop(parking, false))) {
        const struct piece *first = next;
        do
            fault = replace_run(eviction, &next, end) ? NULL : gl_too_many_mappings;
        while (!fault && next < end && has_time(parking));
        gl_writers_release(parking);
        after_pause(eviction, first, next);
        if (!parking->pauser.go_on(parking->pauser.context) && !fault)
            fault = gl_writers_would_not_stop;
    }
    return fault;
}

static void want_unfinished(const struct eviction *eviction)
{
    for (size_t i = 0; i < eviction->piece_count; i++) {
        struct gl_span *span = eviction->pieces[i].span;
        if (!gl_chunks_all(&eviction->heap->chunks, GL_CHUNKS_EVICTED, gl_span_range(span)))
            gl_parked_want(eviction->heap, span);
    }
}

static const char *evict_in_batches(struct gl_parking *parking)
{
    struct eviction *eviction = gl_own_alloc(sizeof *eviction);
    if (!eviction)
        return "there is no memory to work with";
    eviction->parking = parking;
    eviction->heap = parking->heap;
    eviction->next = parking->evictable.items;
    eviction->end = eviction->next + parking->evictable.count;
    const char *fault = NULL;
    while (!fault && eviction->next < eviction->end) {
        size_t written;
        fault = write_batch(eviction, &written);
        const char *unreplaced = replace_batch(eviction, written);
        fault = fault ? fault : unreplaced;
        parking->departing_bytes = 0;
    }
    want_unfinished(eviction);
    fault = fault ? fault : eviction->passed_over;
    gl_own_free(eviction, sizeof *eviction);
    return fault;
}

const char *gl_evict(struct gl_parking *parking)
{
    const char *fault = secrecy();
    if (fault)
        return fault;
    const char *dropped = gl_select_spans(parking);
    fault = parking->evictable.count ? evict_in_batches(parking) : NULL;
    if (fault == gl_writers_would_not_stop) /* the next cycle simply tries again */
        return parking->fault;
    return fault ? fault : dropped;
}
