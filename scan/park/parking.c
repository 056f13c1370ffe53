#include "scan/park/parking.h"

#include "scan/os/log.h"
#include "scan/park/eviction.h"
#include "scan/park/evidence.h"
#include "scan/park/lanes.h"
#include "scan/park/random_eviction.h"

#include <sys/resource.h>

/* Less is not worth a write and a pause, unless the cycle is thorough. */
#define WORTH_EVICTING GL_MIB
/* A span's free slots are lost with it, so at least one part in so many must be condemned. */
enum { DENSE = 2, SPARSE = 8 };
/* Patience grows by what was used, and wanes by this part of what is evicted. So no more than that
 * part of the evictions is in vain. */
enum { WANING = 16 };
/* How much of the evicted heap a cycle asks the page map about. */
#define GLANCE (64 * GL_MIB)
#define SEARCH (16384 * GL_MIB)
enum { MOST_FAULTS = 16 };

static const char *explained[MOST_FAULTS];

void gl_parking_init(struct gl_parking *parking, struct gl_heap *heap,
                     const struct gl_options *options, const char *directory)
{
    parking->heap = heap;
    parking->options = options;
    parking->store = (struct gl_store){.directory = directory,
                                       .limit_bytes = options->store_limit_bytes,
                                       .may_be_memory = options->mode == GL_MODE_AUDIT,
                                       .chunks = &heap->chunks};
}

/* ---- During the sweep ---- */

void gl_parking_begin(struct gl_parking *parking, bool thorough)
{
    parking->thorough = thorough || parking->options->mode == GL_MODE_AUDIT || GL_RASH;
    parking->clock = (uint32_t)(gl_heap_handed_bytes(parking->heap) / GL_CHUNK) | 1;
    parking->condemned_bytes = parking->evicted_bytes = parking->evicted_blocks = 0;
    parking->evictable.count = 0;
}

static bool is_evictable(const struct gl_parking *parking, const struct gl_span *span,
                         struct gl_span_verdict verdict)
{
    /* An audit is after evidence, which any page without a live block can give. */
    if (parking->options->mode == GL_MODE_AUDIT)
        return gl_parked_has_idle_page(parking->heap, span);
    if (verdict.reached || verdict.born)
        return false;
    if (GL_RASH)
        return true;
    return verdict.condemned * (parking->thorough ? SPARSE : DENSE) >=
               gl_heap_slot_count(parking->heap, span) &&
           parking->clock - span->idle_since >= parking->patience_bytes / GL_CHUNK;
}

void gl_parking_consider(struct gl_parking *parking, struct gl_span *span,
                         struct gl_span_verdict verdict)
{
    struct gl_heap *heap = parking->heap;
    size_t size = gl_load_relaxed(&span->slot_size);
    bool spared = gl_evidence_is_spared(heap, span);
    if (span->lane && !gl_load_relaxed(&heap->segregated[span->class]))
        gl_heap_leave_lane(heap, span);
    if (!verdict.condemned)
        return;
    parking->condemned_bytes += verdict.condemned * size;
    if (verdict.newly_condemned) {
        bool full = verdict.condemned + verdict.reached == gl_heap_slot_count(heap, span);
        gl_lanes_count(heap, span, verdict.newly_condemned * size, full && verdict.reached);
        span->idle_since = parking->clock;
    }
    if (spared || !is_evictable(parking, span, verdict))
        return;
    if (span->parking) { /* that page is present since its blocks were live, so it starts anew */
        gl_evidence_find(heap, gl_span_range(span));
        gl_parked_want(heap, span);
        return;
    }
    struct gl_span **added = gl_vector_push(&parking->evictable, sizeof(struct gl_span *));
    if (added)
        *added = span;
}

void gl_parking_consider_withdrawn(struct gl_parking *parking, struct gl_span *span)
{
    struct gl_heap *heap = parking->heap;
    /* The last recall had to leave it, or the process was forked in the middle of an eviction. */
    if (span->parking & GL_SPAN_WANTED ||
        !gl_chunks_all(&heap->chunks, GL_CHUNKS_EVICTED, gl_span_range(span)))
        gl_parked_want(heap, span);
    else if (parking->options->mode != GL_MODE_AUDIT) /* that keeps checksums in the descriptor */
        gl_parked_shrink(heap, span);
}

/* ---- After it ---- */

void gl_parking_look(struct gl_parking *parking, bool everywhere)
{
    const struct gl_chunks *chunks = &parking->heap->chunks;
    /* A touch has to wait for the disk, unless another process has read the page just before. */
    struct rusage usage = {.ru_majflt = -1};
    gl_sys(SYS_getrusage, RUSAGE_SELF, &usage);
    size_t budget = usage.ru_majflt != parking->major_faults ? SEARCH : GLANCE;
    parking->major_faults = usage.ru_majflt;
    budget = everywhere ? SIZE_MAX : budget;
    struct gl_range halves[] = {{parking->looked_until, UINTPTR_MAX}, {0, parking->looked_until}};
    for (struct gl_range *rest = halves, run; rest < halves + GL_COUNT(halves); rest++) {
        while (budget && (run = gl_chunks_first_run(chunks, GL_CHUNKS_EVICTED, *rest, true),
                          run.start < run.end)) {
            run.end = run.start + gl_min(run.end - run.start, budget);
            gl_evidence_find(parking->heap, run);
            budget -= run.end - run.start;
            parking->looked_until = rest->start = run.end;
        }
    }
}

static bool is_worth_evicting(const struct gl_parking *parking)
{
    size_t bytes = 0;
    for (size_t i = 0; i < parking->evictable.count && bytes < WORTH_EVICTING; i++)
        bytes += ((struct gl_span **)parking->evictable.items)[i]->chunks * GL_CHUNK;
    return bytes >= (parking->thorough ? 1 : WORTH_EVICTING);
}

bool gl_parking_has_work(const struct gl_parking *parking)
{
    return parking->heap->parked_bytes || parking->heap->any_wanted || is_worth_evicting(parking);
}

void gl_parking_settle(struct gl_parking *parking)
{
    if (parking->heap->parked_bytes)
        gl_parking_look(parking, parking->options->mode == GL_MODE_AUDIT);
    if (is_worth_evicting(parking))
        parking->fault = gl_evict(parking);
    gl_parking_recall(parking);
}

void gl_parking_end(struct gl_parking *parking)
{
    parking->patience_bytes = gl_excess(parking->patience_bytes, parking->evicted_bytes / WANING) +
                              gl_evidence_take_bytes();
    parking->resident_bytes = gl_excess(parking->condemned_bytes, parking->evicted_bytes);
    const char *fault = parking->fault;
    for (size_t i = 0; fault && i < MOST_FAULTS && explained[i] != fault; i++) {
        if (!explained[i]) {
            explained[i] = fault;
            gl_log("leaked memory stays in RAM: %s", fault);
            break;
        }
    }
}

/* The parent's collector may have been in the middle of changing the vectors. */
void gl_parking_after_fork(struct gl_parking *parking)
{
    parking->evictable = parking->mappings = (struct gl_vector){0};
    gl_store_forget(&parking->store);
    gl_evidence_after_fork();
}
