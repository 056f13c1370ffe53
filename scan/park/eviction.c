#include "scan/park/eviction.h"

#include "scan/os/habits.h"
#include "scan/os/pages.h"
#include "scan/os/privileges.h"
#include "scan/park/copy.h"
#include "scan/park/writers.h"
#include "scan/roots/maps.h"

/* Each run of evicted chunks is a mapping and splits another, of 65,530 that the program needs too.
 * Beyond the first few, the shortest run that may be added doubles with each such number of runs.
 */
enum { RUNS_PER_DOUBLING = 1024, MOST_RUNS = 8192, MOST_MAPPINGS = 49152 };
/* A new file is worth it once this much is held up because its place is used (store.once). */
#define WORTH_A_FILE GL_MIB
/* What the kernel takes to free the pages that are replaced. */
enum { FREEING_NS_PER_PAGE = 150 };
enum { MOST_PIECES = 1024 };
/* Where a large block was never touched, it is taken in pieces of this size. */
#define UNTOUCHED_PIECE (64 * GL_MIB)

static const char too_many_mappings[] = "the store would need too many mappings";

/* A small span, or part of a large one. */
struct piece {
    struct gl_span *span;
    struct gl_range pages;
    size_t first_extent, copied_bytes;
};

struct eviction {
    struct gl_parking *parking;
    struct gl_heap *heap;
    struct gl_span **next, **end; /* the spans that are left */
    uintptr_t taken_until;        /* in *next, if it is withdrawn */
    size_t piece_count;
    struct piece pieces[MOST_PIECES];
    struct gl_copy copy;
};

/* ---- Choosing ---- */

static const char *secrecy(void)
{
    /* The kernel makes a process that changes its user non-dumpable too, unasked. */
    bool secret = gl_dumps_forbidden || (!gl_credentials_changed && gl_is_undumpable());
    return secret ? "the program has made itself non-dumpable" : NULL;
}

static bool is_stored(const struct gl_heap *heap, const struct gl_span *span)
{
    return gl_chunks_any(&heap->chunks, GL_CHUNKS_STORED, gl_span_range(span));
}

static const char *open_store(struct gl_parking *parking)
{
    struct gl_span **spans = parking->ripe.items;
    size_t held_up = 0;
    for (size_t i = 0; i < parking->ripe.count; i++)
        held_up += is_stored(parking->heap, spans[i]) ? spans[i]->chunks * GL_CHUNK : 0;
    if (parking->store.current && held_up < (parking->thorough ? 1 : WORTH_A_FILE))
        return NULL;
    const char *fault = gl_store_open(&parking->store);
    return parking->store.current ? NULL : fault;
}

static void keep_movable(struct gl_parking *parking)
{
    struct gl_span **spans = parking->ripe.items;
    size_t kept = 0;
    for (size_t i = 0; i < parking->ripe.count; i++)
        if (!is_stored(parking->heap, spans[i]) &&
            gl_writers_left_plain(parking, gl_span_range(spans[i])))
            spans[kept++] = spans[i];
    parking->ripe.count = kept;
}

static size_t count_runs(const struct gl_parking *parking)
{
    const struct gl_mapping *all = parking->mappings.items;
    size_t runs = 0;
    for (size_t i = 0; i < parking->mappings.count; i++)
        runs += gl_chunks_any(&parking->heap->chunks, GL_CHUNKS_EVICTED,
                              gl_range_at(all[i].range.start, 1));
    return runs;
}

/* Whether the chunk is mapped from the current file, so that a neighbour merges with it. */
static bool is_joinable(const struct gl_chunks *chunks, uintptr_t address)
{
    return gl_chunks_any(chunks, GL_CHUNKS_EVICTED, gl_range_at(address, 1)) &&
           gl_chunks_any(chunks, GL_CHUNKS_STORED, gl_range_at(address, 1));
}

static const char *keep_affordable(struct gl_parking *parking)
{
    const struct gl_chunks *chunks = &parking->heap->chunks;
    struct gl_span **spans = parking->ripe.items;
    size_t count = parking->ripe.count, kept = 0;
    size_t runs = count_runs(parking), mappings = parking->mappings.count;
    for (size_t first = 0, end; first < count; first = end) {
        struct gl_range run = gl_span_range(spans[first]);
        for (end = first + 1; end < count && spans[end]->base == run.end; end++)
            run.end = gl_span_range(spans[end]).end;
        if (!is_joinable(chunks, run.start - 1) && !is_joinable(chunks, run.end)) {
            if (runs >= MOST_RUNS || mappings >= MOST_MAPPINGS ||
                run.end - run.start < GL_CHUNK << runs / RUNS_PER_DOUBLING)
                continue;
            runs++;
            mappings += 2;
        }
        while (first < end)
            spans[kept++] = spans[first++];
    }
    parking->ripe.count = kept;
    return kept < count / 2 + count % 2 ? too_many_mappings : NULL;
}

/* ---- Writing a batch ---- */

static void add_piece(struct eviction *eviction, struct gl_span *span, struct gl_range rest)
{
    struct gl_copy *copy = &eviction->copy;
    struct piece *piece = &eviction->pieces[eviction->piece_count++];
    bool after_gap = piece > eviction->pieces && piece[-1].span == span && !piece[-1].copied_bytes;
    size_t bytes_before = copy->bytes;
    *piece = (struct piece){span, gl_range_clip(rest, gl_range_at(rest.start, UNTOUCHED_PIECE)),
                            copy->extent_count, 0};
    if (!after_gap || gl_pages_any(piece->pages, GL_PAGES_ANONYMOUS)) {
        piece->pages.end = gl_min(rest.end, rest.start + GL_LARGEST_PIECE);
        if (!gl_copy_add(copy, piece->pages, true))
            gl_parked_want(eviction->heap, span);
    }
    piece->copied_bytes = copy->bytes - bytes_before;
    eviction->taken_until = piece->pages.end;
}

static void fill_batch(struct eviction *eviction)
{
    gl_copy_clear(&eviction->copy);
    eviction->piece_count = 0;
    while (eviction->next < eviction->end && eviction->piece_count < MOST_PIECES &&
           gl_copy_has_room(&eviction->copy)) {
        struct gl_span *span = *eviction->next;
        if (!span->parking && gl_parked_withdraw(eviction->heap, span))
            eviction->taken_until = span->base;
        struct gl_range rest = {eviction->taken_until, gl_span_range(span).end};
        if (span->parking == GL_SPAN_WITHDRAWN && rest.start < rest.end)
            add_piece(eviction, span, rest);
        else
            eviction->next++;
    }
}

static const char *write_run(void *store, struct gl_range pages, const void *contents)
{
    return gl_store_write(store, pages, contents);
}

static const char *write_batch(struct eviction *eviction)
{
    struct gl_parking *parking = eviction->parking;
    struct gl_store *store = &parking->store;
    /* After the copying: what the program wrote once it had asked for secrecy may be in there. */
    const char *fault = gl_writers_locks_changed(parking) ? gl_writers_would_not_stop : secrecy();
    size_t bytes = gl_copy_filled_bytes(&eviction->copy);
    if (!fault)
        fault = gl_store_admit(store, eviction->pieces[eviction->piece_count - 1].pages.end, bytes);
    if (fault)
        return fault;
    for (size_t i = 0; i < eviction->piece_count; i++)
        gl_chunks_include(&eviction->heap->chunks, GL_CHUNKS_STORED, eviction->pieces[i].pages,
                          true);
    fault = gl_copy_each_filled(&eviction->copy, write_run, store);
    return fault ? fault : gl_store_flush(store, bytes);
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
    return !gl_pages_any(pages, GL_PAGES_MAPPED);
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

/* For neighbouring pieces. */
static bool replace(struct eviction *eviction, const struct piece *first, const struct piece *end)
{
    struct gl_parking *parking = eviction->parking;
    if (first == end)
        return true;
    struct gl_range run = {first->pages.start, end[-1].pages.end}, wide = widen(parking, run);
    /* A failure may leave a hole, which then needs no further mapping to be filled. */
    while (!gl_store_map(&parking->store, wide)) {
        if (!gl_pages_are_unmapped(wide))
            return false;
        gl_sleep_ns(GL_MS);
    }
    gl_chunks_note_eviction(&eviction->heap->chunks, run, true);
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
    return piece->span->parking == GL_SPAN_WITHDRAWN &&
           !gl_writers_hold(eviction->parking, piece->span) &&
           gl_copy_matches(&eviction->copy, piece->first_extent, piece->pages);
}

/* Moves *next on as far as the pause allows. */
static const char *replace_some(struct eviction *eviction, const struct piece **next)
{
    const struct piece *end = eviction->pieces + eviction->piece_count, *run = *next, *piece = run;
    uint64_t freeing_ns = 0;
    do {
        bool fit = may_replace(eviction, piece);
        if (!fit || (piece > run && piece[-1].pages.end != piece->pages.start)) {
            if (!replace(eviction, run, piece))
                return too_many_mappings;
            run = fit ? piece : piece + 1;
            freeing_ns = 0;
        }
        if (!fit)
            gl_parked_want(eviction->heap, piece->span);
        freeing_ns += piece->copied_bytes / GL_PAGE * FREEING_NS_PER_PAGE;
    } while (++piece < end && gl_now_ns() + freeing_ns < eviction->parking->deadline_ns);
    *next = piece;
    return replace(eviction, run, piece) ? NULL : too_many_mappings;
}

static const char *evict_batch(struct eviction *eviction)
{
    struct gl_parking *parking = eviction->parking;
    const char *fault = write_batch(eviction);
    const struct piece *next = eviction->pieces, *end = next + eviction->piece_count;
    while (!fault && next < end && !(fault = gl_writers_stop(parking, false))) {
        fault = replace_some(eviction, &next);
        gl_writers_release(parking);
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
    eviction->next = parking->ripe.items;
    eviction->end = eviction->next + parking->ripe.count;
    const char *fault = NULL;
    while (!fault && (fill_batch(eviction), eviction->piece_count))
        fault = evict_batch(eviction);
    want_unfinished(eviction);
    gl_own_free(eviction, sizeof *eviction);
    return fault;
}

const char *gl_evict(struct gl_parking *parking)
{
    struct gl_heap *heap = parking->heap;
    const char *fault = secrecy();
    if (fault || (fault = open_store(parking)))
        return fault;
    /* Between minor cycles, the mprotect barrier keeps the heap armed. */
    for (size_t i = 0; heap->before_remapping && i < parking->ripe.count; i++)
        heap->before_remapping(gl_span_range(((struct gl_span **)parking->ripe.items)[i]));
    if ((fault = gl_writers_survey(parking)))
        return fault;
    keep_movable(parking);
    const char *shortage = keep_affordable(parking);
    fault = parking->ripe.count ? evict_in_batches(parking) : NULL;
    /* The next cycle simply tries again. */
    return fault == gl_writers_would_not_stop ? parking->fault : fault ? fault : shortage;
}
