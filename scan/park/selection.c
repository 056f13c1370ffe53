#include "scan/park/selection.h"

#include "scan/park/writers.h"
#include "scan/roots/maps.h"

/* The shortest run that may be added doubles with each such number of runs. */
enum { RUNS_PER_DOUBLING = 1024, MOST_MAPPINGS = 49152 };
/* A new file is worth it once this much is held up because its place is used (store.once). */
#define WORTH_A_FILE GL_MIB

const char gl_too_many_mappings[] = "the store would need too many mappings";

static bool is_stored(const struct gl_heap *heap, const struct gl_span *span)
{
    return gl_chunks_any(&heap->chunks, GL_CHUNKS_STORED, gl_span_range(span));
}

static const char *open_store(struct gl_parking *parking)
{
    struct gl_span **spans = parking->evictable.items;
    size_t held_up = 0;
    for (size_t i = 0; i < parking->evictable.count; i++)
        held_up += is_stored(parking->heap, spans[i]) ? spans[i]->chunks * GL_CHUNK : 0;
    if (parking->store.current && held_up < (parking->thorough ? 1 : WORTH_A_FILE))
        return NULL;
    const char *fault = gl_store_open(&parking->store);
    return parking->store.current ? NULL : fault;
}

static void keep_movable(struct gl_parking *parking)
{
    struct gl_span **spans = parking->evictable.items;
    size_t kept = 0;
    if (parking->watched)
        gl_writers_recollect(parking);
    for (size_t i = 0; i < parking->evictable.count; i++) {
        struct gl_range pages = gl_span_range(spans[i]);
        if (is_stored(parking->heap, spans[i]) || !gl_writers_left_plain(parking, pages))
            continue;
        if (parking->watched) /* a span that was written during this cycle waits for the next */
            gl_writers_hold_written(parking, pages);
        if (!parking->watched || !gl_writers_hold(parking, spans[i]))
            spans[kept++] = spans[i];
    }
    parking->evictable.count = kept;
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
    struct gl_span **spans = parking->evictable.items;
    size_t count = parking->evictable.count, kept = 0;
    size_t runs = count_runs(parking), mappings = runs + parking->other_mappings;
    for (size_t first = 0, end; first < count; first = end) {
        struct gl_range run = gl_span_range(spans[first]);
        for (end = first + 1; end < count && spans[end]->base == run.end; end++)
            run.end = gl_span_range(spans[end]).end;
        if (!is_joinable(chunks, run.start - 1) && !is_joinable(chunks, run.end)) {
            if (runs >= GL_MOST_EVICTED_RUNS || mappings >= MOST_MAPPINGS ||
                run.end - run.start < GL_CHUNK << runs / RUNS_PER_DOUBLING)
                continue;
            runs++;
            mappings += 2;
        }
        while (first < end)
            spans[kept++] = spans[first++];
    }
    parking->evictable.count = kept;
    return kept < count / 2 + count % 2 ? gl_too_many_mappings : NULL;
}

const char *gl_select_spans(struct gl_parking *parking)
{
    struct gl_heap *heap = parking->heap;
    /* Between minor cycles, the mprotect barrier keeps the heap armed. */
    for (size_t i = 0; heap->before_remapping && i < parking->evictable.count; i++)
        heap->before_remapping(gl_span_range(((struct gl_span **)parking->evictable.items)[i]));
    const char *fault = open_store(parking);
    if (fault || (fault = gl_writers_check(parking))) {
        parking->evictable.count = 0;
        return fault;
    }
    keep_movable(parking);
    return keep_affordable(parking);
}
