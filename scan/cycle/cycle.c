#include "scan/cycle/cycle.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/clone.h"
#include "scan/cycle/sweep.h"
#include "scan/held/held.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/os/service.h"
#include "scan/pacer/throttle.h"
#include "scan/park/evidence.h"
#include "scan/park/lanes.h"

#define FIRST_PATIENCE (50 * GL_MS)
enum { MOST_RESCANS = 16 };

const char gl_cycle_interrupted[] = "the program needed the collector to step aside";
static const char unreadable[] = "some of the program's memory cannot be read";

/* ---- Pauses ---- */

static void record_pause(struct gl_cycle *cycle, uint64_t end_ns)
{
    if (!cycle->stop.start_ns)
        return;
    cycle->pause.start_ns = cycle->stop.start_ns;
    cycle->pause.stop_ns = cycle->stop.stopped_ns - cycle->stop.start_ns;
    cycle->pause.total_ns = end_ns - cycle->stop.start_ns;
    gl_stats_pause(&cycle->pause);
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
    bool wake_sleepers = cycle->stop.wake_sleepers && !cycle->stop.start_ns;
    cycle->stop = (struct gl_stop){.patience_ns = FIRST_PATIENCE << 2 * gl_min(cycle->failures, 2),
                                   .wake_sleepers = wake_sleepers,
                                   .moves = kind == GL_PAUSE_PARK ? may_move : NULL,
                                   .moves_context = cycle->heap,
                                   .self = cycle->self};
    gl_huge_expect_stop(&cycle->heap->chunks.huge);
    const char *failure = gl_world_stop(&cycle->stop);
    cycle->heap->chunks.huge.stop_is_near = false;
    cycle->pause = (struct gl_pause_record){.kind = failure ? GL_PAUSE_RETRY : kind};
    cycle->record.threads = cycle->stop.threads;
    if (failure && cycle->self)
        gl_proc_close();
    if (failure)
        record_pause(cycle, cycle->stop.stopped_ns);
    return failure;
}

void gl_cycle_release(struct gl_cycle *cycle)
{
    if (cycle->self) /* they are among the program's descriptors */
        gl_proc_close();
    /* Before the wake-up, in which a released thread may take this one's core. */
    uint64_t end_ns = gl_now_ns();
    gl_world_release();
    record_pause(cycle, end_ns);
}

/* ---- Roots ---- */

const char *gl_cycle_prepare(struct gl_cycle *cycle, bool exact)
{
    /* A report lists what was evicted as leaked, so what it would find must not be evicted. */
    bool reported = cycle->options->control || cycle->options->dump[0];
    cycle->roots.exact = exact;
    return gl_held_refresh(gl_heap_used_bytes(cycle->heap), exact      ? GL_HELD_EXACT
                                                            : reported ? GL_HELD_CURIOUS
                                                                       : GL_HELD_DISCREET);
}

const char *gl_cycle_list_roots(struct gl_cycle *cycle, bool detailed)
{
    const char *failure = gl_roots_list(&cycle->roots, cycle->barrier, detailed);
    /* The mprotect barrier sees the changes itself once it has armed a page. */
    if (!failure && !(cycle->barrier && cycle->roots.mapped_bytes && cycle->passed) &&
        !(cycle->barrier && cycle->barrier->alters_protection()))
        gl_roots_flag_protected_spans(&cycle->roots);
    return failure;
}

static void queue_range(void *context, const struct gl_root *root, struct gl_range range)
{
    struct gl_cycle *cycle = context;
    struct gl_marking *marking = &cycle->marking;
    (void)root;
    cycle->last_root_bytes += range.end - range.start;
    if (!cycle->passed)
        cycle->record.root_bytes += range.end - range.start;
    /* Without memory for packets, there may be more roots than the stack holds. */
    while (marking->overflowed && marking->leader->count > GL_MARKER_STACK / 4)
        gl_marker_step(marking->leader, GL_MIB);
    gl_marker_root(marking->leader, range);
}

static void queue_word(void *context, const struct gl_root *root, uintptr_t address)
{
    (void)root;
    gl_marker_word(((struct gl_cycle *)context)->marking.leader, 0, address);
}

const char *gl_cycle_queue_roots(struct gl_cycle *cycle, struct gl_root_pass pass)
{
    pass.range = queue_range;
    pass.word = queue_word;
    pass.context = cycle;
    cycle->last_root_bytes = 0;
    return gl_roots_visit(&cycle->roots, &pass);
}

/* ---- Marking ---- */

bool gl_cycle_pace(void *context)
{
    struct gl_cycle *cycle = context;
    if (!cycle->passed)
        cycle->first_pass_bytes = cycle->marking.marked_bytes;
    /* A minor cycle has no telling how far it has got. */
    size_t allowance =
        gl_pacer_allowance(&cycle->pacer, cycle->record.heap_start_bytes, cycle->first_pass_bytes,
                           cycle->passed || cycle->record.minor);
    gl_throttle_set(cycle->heap, cycle->holding ? 0 : allowance, allowance);
    return !cycle->interrupted;
}

static bool regardless(void *context)
{
    (void)context;
    return true;
}

const char *gl_cycle_finish_marking(struct gl_cycle *cycle, enum gl_root_share share)
{
    struct gl_marking *marking = &cycle->marking;
    gl_marking_drain(marking, cycle->markers_stopped, regardless, NULL);
    /* What was dropped is found again from the roots and the marked blocks. */
    for (int rescans = 0; marking->overflowed; rescans++) {
        if (rescans == MOST_RESCANS)
            return "no memory for marking";
        const char *failure =
            gl_cycle_queue_roots(cycle, (struct gl_root_pass){.share = share, .stopped = true});
        if (failure)
            return failure;
        gl_marking_drain(marking, 1, regardless, NULL);
        marking->overflowed = false;
        gl_marker_dirty(marking->leader, gl_chunks_range(&cycle->heap->chunks));
        gl_marking_drain(marking, 1, regardless, NULL);
    }
    return marking->unreadable && cycle->roots.exact ? unreadable : NULL;
}

void gl_cycle_give_verdict(struct gl_cycle *cycle)
{
    gl_heap_advance_epoch(cycle->heap);
    cycle->judged_bytes = gl_heap_used_bytes(cycle->heap);
}

static const char *mark_stopped(struct gl_cycle *cycle)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_FINAL);
    if (failure)
        return failure;
    failure = gl_cycle_list_roots(cycle, false);
    if (!failure)
        failure = gl_cycle_queue_roots(cycle, (struct gl_root_pass){.stopped = true});
    uint64_t queued_ns = gl_now_ns();
    cycle->pause.roots_ns = queued_ns - cycle->stop.stopped_ns;
    if (!failure)
        failure = gl_cycle_finish_marking(cycle, GL_ROOTS_ALL);
    cycle->pause.rescan_ns = gl_now_ns() - queued_ns;
    if (!failure)
        gl_cycle_give_verdict(cycle);
    gl_cycle_release(cycle);
    return failure;
}

/* ---- The phases ---- */

static const struct gl_barrier *barrier_of(enum gl_barrier_kind kind)
{
    if (kind == GL_BARRIER_MPROTECT)
        return &gl_mprotect_barrier;
    return kind == GL_BARRIER_UFFD ? &gl_uffd_barrier : NULL;
}

static void drop_barrier(struct gl_cycle *cycle)
{
    if (cycle->barrier)
        cycle->barrier->leave(false);
    cycle->barrier = NULL;
    cycle->marks_stick = false;
}

static enum gl_barrier_kind begin_barrier(struct gl_cycle *cycle, unsigned passed_over)
{
    for (;;) {
        enum gl_barrier_kind kind =
            cycle->self ? GL_BARRIER_NONE : gl_choose_barrier(cycle->options, passed_over);
        if (barrier_of(kind) != cycle->barrier)
            drop_barrier(cycle);
        /* Threads that fell asleep before the barrier existed have pinned no buffers. */
        bool hooked = gl_threads.hooks;
        cycle->barrier = barrier_of(kind);
        bool begun = !cycle->barrier || !cycle->barrier->begin(cycle->heap);
        if (!hooked && gl_threads.hooks)
            cycle->stop = (struct gl_stop){.wake_sleepers = true};
        if (begun)
            return kind;
        passed_over |= 1U << kind;
    }
}

static const char *mark_with(struct gl_cycle *cycle, unsigned passed_over, bool complete)
{
    struct gl_cycle_record *record = &cycle->record;
    record->barrier = begin_barrier(cycle, passed_over);
    record->minor = cycle->marks_stick && !complete && !cycle->pacer.wants_major;
    bool optimistic = record->barrier == GL_BARRIER_OPTIMISTIC;
    record->markers = cycle->barrier || optimistic ? cycle->markers : cycle->markers_stopped;
    record->root_bytes = cycle->first_pass_bytes = 0;
    cycle->passed = cycle->holding = false;
    if (cycle->heap->doubtful && !record->minor)
        gl_zero_pages((struct gl_range){(uintptr_t)cycle->heap->doubtful,
                                        (uintptr_t)cycle->heap->doubtful + GL_DOUBTFUL_BYTES});
    gl_marking_reset(&cycle->marking, record->minor);
    gl_evidence_each_resurrected(cycle->heap, gl_marker_word, cycle->marking.leader);
    gl_roots_forget(&cycle->roots);
    if (cycle->barrier)
        return gl_mark_concurrently(cycle);
    if (optimistic)
        return gl_mark_optimistically(cycle);
    return record->barrier == GL_BARRIER_SNAPSHOT ? gl_mark_in_clone(cycle) : mark_stopped(cycle);
}

static bool is_doomed(void *context, uintptr_t word)
{
    const struct gl_cycle *cycle = context;
    bool doomed = gl_sweep_dooms(cycle->heap, word);
    if (doomed && !cycle->roots.exact) /* saving it is nearly as good as abandoning the cycle */
        gl_marker_word(cycle->marking.leader, 0, word);
    return doomed;
}

static const char *mark(struct gl_cycle *cycle, bool complete)
{
    const char *failure = gl_cycle_prepare(cycle, gl_needs_exact_verdicts(cycle->options));
    if (failure)
        return failure;
    failure = mark_with(cycle, 0, complete);
    unsigned trackers = 1U << GL_BARRIER_MPROTECT | 1U << GL_BARRIER_UFFD;
    /* A clone can make all of its memory readable. */
    if (failure == unreadable && cycle->barrier)
        failure = mark_with(cycle, trackers, true);
    else if (failure == gl_no_clone)
        failure = mark_with(cycle, 1U << GL_BARRIER_SNAPSHOT, true);
    if (failure)
        return failure;
    gl_look_again(cycle);
    failure = cycle->interrupted ? gl_cycle_interrupted : gl_held_confirm(is_doomed, cycle);
    if (!failure && !gl_marking_drain(&cycle->marking, cycle->markers, gl_cycle_pace, cycle))
        return gl_cycle_interrupted;
    return failure;
}

static void park(struct gl_cycle *cycle)
{
    struct gl_parking *parking = &cycle->parking;
    gl_lanes_learn_code(&cycle->roots.mappings, cycle->roots.own_data);
    gl_lanes_review(cycle->heap);
    if (gl_parking_has_work(parking))
        gl_cycle_move_pages(cycle, gl_parking_settle);
    gl_parking_end(parking);
    cycle->record.reclaimed_bytes += parking->evicted_bytes;
    cycle->record.reclaimed_blocks += parking->evicted_blocks;
    cycle->record.evicted_bytes = cycle->heap->parked_bytes;
    cycle->record.parked_bytes = cycle->record.evicted_bytes + parking->resident_bytes;
}

static void sweep(struct gl_cycle *cycle, struct gl_pacer_feedback *sample)
{
    struct gl_cycle_record *record = &cycle->record;
    bool parks = gl_mode_parks(cycle->options->mode);
    struct gl_sweep sweep = {.heap = cycle->heap,
                             .mode = cycle->options->mode,
                             .halted = &cycle->halted,
                             .observer = cycle->observer,
                             .parking = parks ? &cycle->parking : NULL};
    gl_heap_set_phase(cycle->heap, GL_HEAP_SWEEPING);
    if (!record->minor)
        gl_chunks_renew_blacklist(&cycle->heap->chunks);
    gl_parking_begin(&cycle->parking, record->trigger != GL_TRIGGER_GROWTH);
    gl_sweep(&sweep);
    record->live_bytes = sweep.marked_bytes;
    record->born_bytes = sweep.born_bytes;
    record->unreachable_bytes = sweep.unreachable_bytes;
    record->unreachable_blocks = sweep.unreachable_blocks;
    record->reclaimed_bytes = sweep.reclaimed_bytes;
    record->reclaimed_blocks = sweep.reclaimed_blocks;
    if (parks)
        park(cycle);

    sample->minor = record->minor;
    sample->root_bytes = record->root_bytes;
    sample->floating_bytes = gl_min(sample->grown_bytes, record->dirtied_bytes);
    sample->evicted_bytes = cycle->parking.evicted_bytes;
    sample->store_bytes = cycle->parking.store.bytes;
    sample->parked_bytes = cycle->parking.resident_bytes;
    sample->kept_bytes =
        gl_excess(sweep.marked_bytes + sweep.unreachable_bytes, record->reclaimed_bytes);
    /* Neither what the caches hold nor blocks replaced since the verdict may look like growth.
     * What was freed since, and not replaced, earns no headroom. */
    size_t survived = gl_excess(cycle->judged_bytes, record->reclaimed_bytes);
    sample->kept_bytes =
        gl_min(gl_max(sample->kept_bytes, survived), gl_heap_used_bytes(cycle->heap));
    gl_pacer_learn(&cycle->pacer, sample);
}

static void begin_pacing(struct gl_cycle *cycle)
{
    struct gl_pacer *pacer = &cycle->pacer;
    size_t start_bytes = cycle->record.heap_start_bytes;
    gl_throttle_report_fall(pacer);
    gl_throttle_watch(gl_pacer_slope(pacer, start_bytes, cycle->record.start_ns));
    gl_throttle_begin_cycle(gl_pacer_allowance(pacer, start_bytes, 0, false), pacer->over_limit);
}

const char *gl_cycle_run(struct gl_cycle *cycle, enum gl_trigger trigger, bool complete)
{
    struct gl_cycle_record *record = &cycle->record;
    uint64_t cpu_ns = cycle->self ? 0 : gl_services_cpu_ns();
    uint64_t last_start_ns = record->start_ns;
    *record = (struct gl_cycle_record){.trigger = trigger,
                                       .barrier = GL_BARRIER_NONE,
                                       .start_ns = gl_now_ns(),
                                       .heap_start_bytes = gl_heap_used_bytes(cycle->heap)};
    begin_pacing(cycle);
    gl_heap_set_phase(cycle->heap, GL_HEAP_MARKING);
    record->abandoned = mark(cycle, complete);
    record->heap_peak_bytes = gl_heap_used_bytes(cycle->heap);
    cycle->slack_percent = gl_heap_slack_percent(cycle->heap);
    record->marked_ns = record->abandoned ? 0 : gl_now_ns();
    struct gl_pacer_feedback sample = {
        .grown_bytes = gl_excess(record->heap_peak_bytes, record->heap_start_bytes),
        .marking_ns = gl_now_ns() - record->start_ns,
        .waited_ns = gl_throttle.waited_ns,
        .interval_ns = record->start_ns - last_start_ns};

    cycle->holding = false;
    cycle->passed = true;
    gl_cycle_pace(cycle);
    /* After verdicts without a sweep, the epoch may have come round to unswept blocks. */
    cycle->marks_stick =
        cycle->options->generational && cycle->barrier && !record->abandoned && !cycle->failures;
    /* Asynchronous requests write through pins, which the barrier does not see. */
    bool watched = cycle->parking.watched = cycle->barrier == &gl_uffd_barrier &&
                                            gl_mode_parks(cycle->options->mode) &&
                                            !gl_asynchronous_io;
    if (cycle->barrier)
        cycle->barrier->end(cycle->marks_stick || watched);
    if (record->abandoned)
        gl_pacer_back_off(&cycle->pacer, record->heap_peak_bytes);
    else
        sweep(cycle, &sample);
    if (watched)
        cycle->barrier->end(cycle->marks_stick);
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);

    cycle->failures = record->abandoned ? cycle->failures + 1 : 0;
    record->heap_end_bytes = gl_heap_used_bytes(cycle->heap);
    record->end_ns = gl_now_ns();
    record->cpu_ns +=
        cycle->self ? record->end_ns - record->start_ns : gl_services_cpu_ns() - cpu_ns;
    if (trigger < GL_TRIGGER_PERIOD)
        gl_pacer_weigh(&cycle->pacer, record->heap_start_bytes, record->reclaimed_bytes,
                       record->cpu_ns, record->end_ns);
    record->goal_bytes = cycle->pacer.goal;
    /* Giving way is no failure. */
    if (!record->abandoned || !(cycle->interrupted || record->abandoned == gl_cycle_interrupted))
        gl_stats_cycle(record);
    return record->abandoned;
}

void gl_cycle_leave(struct gl_cycle *cycle)
{
    drop_barrier(cycle);
    gl_marking_end_helpers(&cycle->marking);
}
