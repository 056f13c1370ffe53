/* recall.c - bringing wanted spans back into anonymous memory.
 *
 * The program can use an evicted page as it is. But the allocator, the barriers and some advice
 * need anonymous ones, so a span that is mostly in use, or that the program advises, is recalled.
 */
#include "scan/park/parking.h"

#include "scan/os/pages.h"
#include "scan/park/copy.h"
#include "scan/park/writers.h"

#include <string.h>
#include <sys/mman.h>

enum { MOST_PIECES = 64 };

struct recall {
    struct gl_parking *parking;
    size_t piece_count;
    struct gl_range pieces[MOST_PIECES]; /* read in, and waiting for a pause */
    struct gl_copy copy;
};

static bool map_anonymous(struct gl_chunks *chunks, struct gl_range pages)
{
    /* A failure may leave a hole, which then needs no further mapping to be filled. */
    while (!gl_chunks_restore(chunks, pages, GL_SPAN_REMAPPED)) {
        if (!gl_pages_are_unmapped(pages))
            return false;
        gl_sleep_ns(GL_MS);
    }
    gl_chunks_note_eviction(chunks, pages, false);
    return true;
}

static const char *put_back(void *unused, struct gl_range pages, const void *contents)
{
    (void)unused;
    memcpy((void *)pages.start, contents, pages.end - pages.start);
    return NULL;
}

static void move_in_pause(struct recall *recall, struct gl_range piece)
{
    struct gl_chunks *chunks = &recall->parking->heap->chunks;
    gl_copy_clear(&recall->copy);
    if (!gl_writers_hold(recall->parking, gl_entry_span(gl_chunks_entry(chunks, piece.start))) &&
        gl_copy_add(&recall->copy, piece, false) && map_anonymous(chunks, piece))
        gl_copy_each_filled(&recall->copy, put_back, NULL);
}

/* Returns false if the rest has to wait for another time. */
static bool move_pieces(struct recall *recall)
{
    struct gl_parking *parking = recall->parking;
    size_t count = recall->piece_count;
    recall->piece_count = 0;
    for (size_t next = 0; next < count;) {
        if (gl_writers_stop(parking, true))
            return false;
        do
            move_in_pause(recall, recall->pieces[next++]);
        while (next < count && gl_now_ns() < parking->deadline_ns);
        gl_writers_release(parking);
        if (!parking->pauser.go_on(parking->pauser.context))
            return false;
    }
    return true;
}

static bool recall_run(struct recall *recall, struct gl_range run)
{
    for (struct gl_range piece; run.start < run.end; run.start = piece.end) {
        piece = (struct gl_range){run.start, gl_min(run.end, run.start + GL_LARGEST_PIECE)};
        /* The pause must not wait for the disk. */
        gl_sys(SYS_madvise, piece.start, piece.end - piece.start, MADV_WILLNEED);
        gl_copy_clear(&recall->copy);
        if (gl_copy_add(&recall->copy, piece, false))
            recall->pieces[recall->piece_count++] = piece;
        if (recall->piece_count == MOST_PIECES && !move_pieces(recall))
            return false;
    }
    return true;
}

static struct gl_range first_evicted(const struct gl_heap *heap, struct gl_range within)
{
    return gl_chunks_first_run(&heap->chunks, GL_CHUNKS_EVICTED, within, true);
}

/* A walk over the wanted spans, less those that would split one run too many. */
struct walk {
    struct gl_heap *heap;
    struct gl_range rest;
    size_t runs;
    uintptr_t last_end;
};

static struct walk begin_walk(struct gl_heap *heap)
{
    struct walk walk = {.heap = heap, .rest = GL_EVERYWHERE};
    for (struct gl_range rest = GL_EVERYWHERE, run;
         run = first_evicted(heap, rest), run.start < run.end; rest.start = run.end)
        walk.runs++;
    return walk;
}

static struct gl_span *next_wanted(struct walk *walk)
{
    for (struct gl_span *span; (span = gl_heap_next_span(walk->heap, &walk->rest));) {
        if (!(span->parking & GL_SPAN_WANTED))
            continue;
        struct gl_range pages = gl_span_range(span);
        bool splits = pages.start != walk->last_end &&
                      gl_chunks_all(&walk->heap->chunks, GL_CHUNKS_EVICTED,
                                    (struct gl_range){pages.start - 1, pages.end + 1});
        if (splits && walk->runs >= GL_MOST_EVICTED_RUNS && !(span->parking & GL_SPAN_NEEDED))
            continue;
        walk->runs += splits;
        walk->last_end = pages.end;
        return span;
    }
    return NULL;
}

static void recall_pages(struct gl_parking *parking)
{
    struct gl_heap *heap = parking->heap;
    struct recall *recall = gl_writers_check(parking) ? NULL : gl_own_alloc(sizeof *recall);
    if (!recall)
        return;
    recall->parking = parking;
    bool going = true;
    struct walk walk = begin_walk(heap);
    for (struct gl_span *span; going && (span = next_wanted(&walk));) {
        for (struct gl_range left = gl_span_range(span), run;
             going && (run = first_evicted(heap, left), run.start < run.end); left.start = run.end)
            going = !gl_writers_left_plain(parking, run) || recall_run(recall, run);
    }
    if (going)
        move_pieces(recall);
    gl_own_free(recall, sizeof *recall);
}

/* Returns whether some wanted span has blocks on evicted pages. */
static bool reinstate_all(struct gl_parking *parking)
{
    struct gl_heap *heap = parking->heap;
    struct walk walk = begin_walk(heap);
    bool left = false;
    for (struct gl_span *span; (span = next_wanted(&walk));) {
        struct gl_range pages = gl_span_range(span), run;
        while (gl_parked_is_empty(heap, span) &&
               (run = first_evicted(heap, pages), run.start < run.end) &&
               map_anonymous(&heap->chunks, run))
            continue;
        if (gl_chunks_any(&heap->chunks, GL_CHUNKS_EVICTED, pages)) {
            left = true;
            continue;
        }
        gl_store_release(&parking->store, span);
        gl_parked_reinstate(heap, span);
    }
    return left;
}

void gl_parking_recall(struct gl_parking *parking)
{
    if (!atomic_exchange(&parking->heap->any_wanted, false) || !reinstate_all(parking))
        return;
    recall_pages(parking);
    reinstate_all(parking);
}
