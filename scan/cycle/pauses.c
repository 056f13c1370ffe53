#include "scan/cycle/pauses.h"

#include "scan/os/proc.h"

/* For threads to answer. It is four times as long after each abandoned cycle, up to twice. */
#define FIRST_PATIENCE (50 * GL_MS)
#define PATIENCE_PER_THREAD (100 * GL_US)

/* Returns false if the stop never began. */
static bool end_pause(struct gl_cycle *cycle, uint64_t end_ns)
{
    if (!cycle->stop.start_ns)
        return false;
    cycle->pause.start_ns = cycle->stop.start_ns;
    cycle->pause.stop_ns = cycle->stop.stopped_ns - cycle->stop.start_ns;
    cycle->pause.total_ns = end_ns - cycle->stop.start_ns;
    gl_stats_pause_ending(&cycle->pause);
    return true;
}

/* park.exact: only withdrawn spans are evicted or recalled. */
static bool may_move(const void *heap, uintptr_t address)
{
    const struct gl_chunks *chunks = &((const struct gl_heap *)heap)->chunks;
    const struct gl_span *span = gl_entry_span(gl_chunks_entry(chunks, address));
    return span &&
           (span->parking || gl_chunks_any(chunks, GL_CHUNKS_EVICTED, gl_range_at(address, 1)));
}

const char *gl_cycle_stop(struct gl_cycle *cycle, enum gl_pause_kind kind)
{
    uint64_t patience_ns = FIRST_PATIENCE + gl_threads_record_count() * PATIENCE_PER_THREAD;
    cycle->stop =
        (struct gl_stop){.patience_ns = patience_ns << 2 * gl_min(cycle->abandoned_in_a_row, 2),
                         .wake_sleepers = cycle->wake_sleepers,
                         .moves = kind == GL_PAUSE_PARK ? may_move : NULL,
                         .moves_context = cycle->heap,
                         .self = cycle->program_thread};
    gl_huge_expect_stop(&cycle->heap->chunks.huge);
    const char *failure = gl_world_stop(&cycle->stop);
    gl_huge_stop_is_over(&cycle->heap->chunks.huge);
    /* A stop that never began has woken nobody. */
    cycle->wake_sleepers = cycle->stop.wake_sleepers && !cycle->stop.start_ns;
    cycle->pause = (struct gl_pause_record){.kind = failure ? GL_PAUSE_RETRY : kind};
    cycle->record.threads = cycle->stop.threads;
    if (failure && cycle->program_thread)
        gl_proc_close();
    if (failure && end_pause(cycle, cycle->stop.stopped_ns))
        gl_stats_pause(&cycle->pause);
    return failure;
}

const char *gl_cycle_stop_all(struct gl_cycle *cycle, enum gl_pause_kind kind)
{
    cycle->wake_sleepers = true;
    return gl_cycle_stop(cycle, kind);
}

void gl_cycle_release(struct gl_cycle *cycle)
{
    if (cycle->program_thread) /* the files are among the program's descriptors */
        gl_proc_close();
    /* Before the wake-up, in which a released thread may take this one's core. */
    bool paused = end_pause(cycle, gl_now_ns());
    gl_world_release();
    if (paused)
        gl_stats_pause(&cycle->pause);
}

/* Each round and each pause spends a microsecond or more on every mapping. With thousands of them,
 * a round that only shortens the scanning further costs more than it saves. */
uint64_t gl_cycle_pause_target_ns(const struct gl_cycle *cycle)
{
    return gl_max(cycle->options->pause_ns, cycle->roots.mappings.count * GL_US / 2);
}
