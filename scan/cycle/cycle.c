/* cycle.c - one collection, in order. gl_cycle_run, at the end, calls the steps.
 *
 * The collector is conservative, so any word that points into a block keeps it, and nothing moves.
 * A block is white until it is marked, grey while it waits to be scanned, and then black. The
 * program runs during marking, and can store a white block's address in a black one. The barrier
 * tells which pages it wrote, and those are scanned again.
 *
 *   1. Prepare           Ask the kernel which pointers it holds, choose a barrier, and make every
 *                        block white. A minor cycle leaves the old blocks black.
 *   2. Start pause       Stop the threads, so that each gets ready for the barrier.
 *   3. Mark              Arm the barrier, and mark all that the roots reach.
 *   4. Pre-clean         Rescan the dirty pages, round after round, until few are left.
 *   5. Mark termination  Stop the threads, and scan their stacks and the last dirty pages. If that
 *                        takes too long, go back to 4. Otherwise what is white now is unreachable:
 *                        that is the verdict. One that need not be exact, and that no report will
 *                        draw on, leaves what would make the pause long until afterwards.
 *   6. Confirm           Look for pointers that were out of sight at that moment.
 *   7. Sweep             Do with the white blocks what the mode says (modes.c): free them, or park
 *                        them, which keeps their addresses and moves their bytes to disk.
 *   8. Finish            Tell the pacer, which sets the heap size that starts the next cycle.
 *
 * Only steps 2 and 5 stop the program, and parking does for a moment in 7. A step that fails
 * returns a reason; the cycle is then abandoned, and nothing is swept. A verdict must be exact if
 * blocks are reused or blamed for it, and a step that is merely unsure then fails too. Parking, the
 * default, survives a wrong verdict and needs no exactness.
 *
 * Where no barrier watches the pages, stopped.c, snapshot.c or optimistic.c takes the place of
 * steps 2 to 5. */
#include "scan/cycle/cycle.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/cycle/forecast.h"
#include "scan/cycle/greying.h"
#include "scan/cycle/modes.h"
#include "scan/cycle/pacing.h"
#include "scan/cycle/pauses.h"
#include "scan/cycle/steps.h"
#include "scan/heap/verify_exemptions.h"
#include "scan/held/held.h"
#include "scan/os/program_flags.h"
#include "scan/os/service.h"
#include "scan/park/evidence.h"
#include "scan/threads/barrier_hooks.h"

enum {
    MOST_ROUNDS = 24,     /* of pre-cleaning before each attempt at mark termination */
    MOST_SETBACKS = 3,    /* rounds that were no shorter than the one before */
    MOST_LAPSES = 3,      /* after which the barrier is armed again */
    HOPELESS_TARGETS = 4, /* rounds that last this many pause targets leave few attempts */
};

const char gl_cycle_interrupted[] = "the program needed the collector to step aside";

/* ---- 1. Prepare ---- */

const char *gl_cycle_ask_kernel(struct gl_cycle *cycle, bool exact)
{
    /* If a report may be asked for, queued messages are searched too. Otherwise a block that only a
     * message holds would be evicted, and then reported as a leak. */
    const struct gl_options *options = cycle->options;
    bool reported = options->control || options->dump[0] || options->save[0] ||
                    options->stacks == GL_STACKS_ALL;
    cycle->roots.exact = exact;
    cycle->roots.reusing = options->mode == GL_MODE_COLLECT || options->free != GL_FREE_NOW;
    cycle->heap->forgiving = !exact && !reported;
    return gl_held_refresh(gl_heap_used_bytes(cycle->heap), exact      ? GL_HELD_EXACT
                                                            : reported ? GL_HELD_READ_MESSAGES
                                                                       : GL_HELD_POLL_ONLY);
}

static void drop_barrier(struct gl_cycle *cycle)
{
    if (cycle->barrier)
        cycle->barrier->leave(false);
    cycle->barrier = NULL;
    cycle->sticky_marks = false;
}

/* Takes the best kind that works. `passed_over` has a bit for each kind to skip. */
static enum gl_barrier_kind begin_barrier(struct gl_cycle *cycle, unsigned passed_over)
{
    for (;;) {
        enum gl_barrier_kind kind = cycle->program_thread
                                        ? GL_BARRIER_NONE
                                        : gl_choose_barrier(cycle->options, passed_over);
        if (gl_barrier_of(kind) != cycle->barrier)
            drop_barrier(cycle);
        /* The barrier has yet to learn the buffers of threads that fell asleep before it existed.
         */
        bool hooked = gl_barrier_hooks_installed();
        cycle->barrier = gl_barrier_of(kind);
        bool begun = !cycle->barrier || !cycle->barrier->begin(cycle->heap);
        cycle->wake_sleepers |= !hooked && gl_barrier_hooks_installed();
        if (begun)
            return kind;
        passed_over |= 1U << kind;
    }
}

/* A minor cycle leaves the old blocks black. Blocks that were seen in use are roots. */
static void whiten(struct gl_cycle *cycle)
{
    cycle->record.root_bytes = cycle->first_pass_bytes = 0;
    cycle->first_pass_done = cycle->cut_short = false;
    cycle->hurried_mappings = 0;
    gl_cycle_pace_anew(cycle);
    if (!cycle->record.minor)
        gl_heap_forget_doubts(cycle->heap); /* for verify=1 */
    gl_marking_reset(&cycle->marking, cycle->record.minor);
    gl_evidence_each_resurrected(cycle->heap, gl_marker_word, cycle->marking.leader);
    gl_roots_forget(&cycle->roots);
}

/* ---- 2. Start pause ---- */

/* The pause also tells how much of each stack is in use. */
const char *gl_cycle_start_pause(struct gl_cycle *cycle)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_START);
    if (failure)
        return failure;
    if (cycle->barrier)
        cycle->barrier->stopped();
    else /* nothing would tell where later blocks are stored, so they are not judged */
        gl_cycle_close_epoch(cycle);
    gl_cycle_release(cycle);
    return NULL;
}

/* ---- 3. Mark ---- */

/* Greys the roots and the marked blocks on dirty pages, arms those pages, and marks until nothing
 * is grey. In the first round every page is dirty. CPU time counts, since a busy machine is no
 * setback. */
const char *gl_cycle_mark_round(struct gl_cycle *cycle, uint64_t *scan_ns)
{
    const char *failure = gl_cycle_grey_changes(cycle, false);
    if (failure)
        return failure;
    uint64_t start_ns = gl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if ((failure = gl_cycle_drain(cycle)))
        return failure;
    *scan_ns = gl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    cycle->record.rounds++;
    return gl_cycle_pace(cycle) ? NULL : gl_cycle_interrupted;
}

/* ---- 4. Pre-clean ---- */

/* A program that has leaked nothing is not slowed down for a verdict that need not be exact. */
static bool insists_on_converging(const struct gl_cycle *cycle)
{
    return cycle->roots.exact || !cycle->pacer.barren_cycles;
}

/* Repeats the round until the next would fit into a pause. If rounds stop getting shorter,
 * allocation is slowed down. Sets *at_floor if what remains is roots that every round has to read
 * anyway. */
static const char *preclean(struct gl_cycle *cycle, uint64_t *scan_ns, bool *at_floor)
{
    uint64_t short_ns = gl_cycle_pause_target_ns(cycle) / 4;
    for (int rounds = 0, setbacks = 0; rounds < MOST_ROUNDS && setbacks < MOST_SETBACKS; rounds++) {
        if (*scan_ns <= short_ns || cycle->barrier->lapsed())
            break;
        uint64_t previous_ns = *scan_ns;
        size_t previous_roots = cycle->last_root_bytes, scanned = cycle->marking.scanned_bytes;
        const char *failure = gl_cycle_mark_round(cycle, scan_ns);
        if (failure)
            return failure;
        gl_cycle_pace_round(cycle);
        scanned = cycle->marking.scanned_bytes - scanned;
        *at_floor = cycle->last_root_bytes > gl_max(previous_roots, scanned) / 8 * 7;
        if (*at_floor)
            break;
        if (*scan_ns <= previous_ns / 3 * 2)
            continue;
        if (!insists_on_converging(cycle))
            break;
        setbacks += !gl_cycle_hold_back(cycle);
    }
    return NULL;
}

/* ---- 5. Mark termination, which the statistics call the final pause ---- */

/* Blocks that are allocated from now on get the new epoch, and the sweep leaves them alone. */
void gl_cycle_close_epoch(struct gl_cycle *cycle)
{
    GL_CHECK("world.stopped", gl_world_is_stopped());
    gl_heap_advance_epoch(cycle->heap);
    cycle->judged_bytes = gl_heap_used_bytes(cycle->heap);
}

static bool is_before(void *deadline_ns)
{
    return gl_now_ns() < *(uint64_t *)deadline_ns;
}

const char *gl_cycle_mark_termination(struct gl_cycle *cycle, bool last, bool *done)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_RETRY);
    if (failure)
        return failure;
    failure = gl_cycle_grey_changes(cycle, true);
    /* What a forgiving verdict leaves over is marked after the pause. So it is not
     * worth waiting for a helper, which may be slow to get a core. */
    bool may_cut_short = cycle->barrier && cycle->heap->forgiving;
    uint64_t target_ns = may_cut_short ? cycle->options->pause_ns : gl_cycle_pause_target_ns(cycle);
    /* Stopping and listing the roots would cost the same again, so some scanning is always due. */
    uint64_t greyed_ns = gl_now_ns();
    uint64_t deadline_ns = gl_max(cycle->stop.start_ns + target_ns, greyed_ns + target_ns / 2);
    bool drained =
        !failure && gl_marking_drain(&cycle->marking, may_cut_short ? 1 : cycle->markers_stopped,
                                     is_before, &deadline_ns);
    if (!failure && (drained || last)) {
        cycle->cut_short = may_cut_short && !drained && !cycle->marking.overflowed;
        cycle->record.overrun = !drained && !cycle->cut_short;
        cycle->pause.kind = GL_PAUSE_FINAL;
        failure = cycle->cut_short ? NULL : gl_cycle_drain_stopped(cycle, GL_ROOTS_ALL);
        *done = !failure;
    }
    cycle->pause.roots_ns = greyed_ns - cycle->stop.stopped_ns;
    cycle->pause.rescan_ns = gl_now_ns() - greyed_ns;
    GL_CHECK("cache.stamp", !*done || gl_cycle_registers_are_marked(cycle));
    if (*done && cycle->options->verify)
        gl_cycle_verify_marks(cycle);
    if (*done && cycle->barrier)
        gl_cycle_close_epoch(cycle);
    if (*done)
        gl_cycle_pace_verdict(cycle);
    else
        gl_cycle_hold_back(cycle);
    gl_cycle_release(cycle);
    return failure;
}

/* ---- Steps 2 to 5 together ---- */

static const char *mark_concurrently(struct gl_cycle *cycle)
{
    const struct gl_barrier *barrier = cycle->barrier;
    uint64_t scan_ns = 0;
    const char *failure = gl_cycle_start_pause(cycle);
    if (!failure)
        failure = gl_cycle_mark_round(cycle, &scan_ns);
    cycle->first_pass_done = true;
    gl_cycle_pace_round(cycle);
    bool done = false;
    for (int attempts = 1, lapses = 0; !failure && !done; scan_ns = UINT64_MAX) {
        bool at_floor = false;
        failure = preclean(cycle, &scan_ns, &at_floor);
        /* Where more rounds cannot shorten the pause, further attempts would only add pauses. */
        if ((at_floor && scan_ns > gl_cycle_pause_target_ns(cycle) / 2) ||
            !insists_on_converging(cycle))
            attempts = GL_MOST_TERMINATION_ATTEMPTS;
        if (scan_ns > HOPELESS_TARGETS * gl_cycle_pause_target_ns(cycle) && !barrier->lapsed())
            attempts += GL_MOST_TERMINATION_ATTEMPTS / 2;
        /* A barrier lapses when the program does something that it cannot watch. Every page is then
         * dirty, which is sound but makes for a long pause. So it is armed again, a few times. */
        if (!failure && barrier->lapsed() && lapses++ < MOST_LAPSES && !barrier->begin(cycle->heap))
            failure = gl_cycle_start_pause(cycle);
        else if (!failure)
            failure = gl_cycle_mark_termination(
                cycle, attempts++ >= GL_MOST_TERMINATION_ATTEMPTS || barrier->lapsed(), &done);
    }
    if (!failure && !cycle->roots.exact)
        failure = gl_cycle_mark_leftovers(cycle);
    cycle->record.dirtied_bytes = cycle->marking.marked_bytes - cycle->first_pass_bytes;
    cycle->record.dirty_pages = cycle->marking.dirty_pages;
    return failure;
}

static const char *mark_with_best_barrier(struct gl_cycle *cycle, unsigned passed_over, bool major)
{
    struct gl_cycle_record *record = &cycle->record;
    record->barrier = begin_barrier(cycle, passed_over);
    record->minor = cycle->sticky_marks && !major && !cycle->pacer.wants_major;
    bool optimistic = record->barrier == GL_BARRIER_OPTIMISTIC;
    record->markers = cycle->barrier || optimistic ? cycle->markers : cycle->markers_stopped;
    whiten(cycle);
    if (cycle->barrier)
        return mark_concurrently(cycle);
    if (optimistic)
        return gl_mark_optimistically(cycle);
    return record->barrier == GL_BARRIER_SNAPSHOT ? gl_mark_in_clone(cycle)
                                                  : gl_mark_stopped(cycle);
}

static const char *mark(struct gl_cycle *cycle)
{
    const char *failure =
        mark_with_best_barrier(cycle, 0, gl_trigger_is_forced(cycle->record.trigger));
    /* The next best is then a clone, which can make all of its memory readable. */
    if (failure == gl_unreadable_memory && cycle->barrier)
        return mark_with_best_barrier(cycle, 1U << GL_BARRIER_MPROTECT | 1U << GL_BARRIER_UFFD,
                                      true);
    if (failure == gl_no_clone)
        return mark_with_best_barrier(cycle, 1U << GL_BARRIER_SNAPSHOT, true);
    return failure;
}

/* ---- 6. Confirm. Marking more after the verdict is always safe. ---- */

/* A word that the kernel holds and marking missed. An exact verdict is abandoned for it. */
static bool rescue_if_doomed(void *context, uintptr_t word)
{
    const struct gl_cycle *cycle = context;
    bool doomed = gl_sweep_dooms(cycle->heap, word);
    if (doomed && !cycle->roots.exact)
        gl_marker_word(cycle->marking.leader, 0, word);
    return doomed;
}

static const char *confirm(struct gl_cycle *cycle)
{
    gl_cycle_find_torn_pointers(cycle);
    const char *failure =
        cycle->interrupted ? gl_cycle_interrupted : gl_held_confirm(rescue_if_doomed, cycle);
    return failure ? failure : gl_cycle_drain(cycle);
}

/* ---- 7. Sweep ---- */

/* The heap stays armed for a minor cycle to come, whose remembered set is the dirty pages. And
 * under uffd it does until the eviction, to tell that a page has not changed since it was stored.
 */
static void disarm(struct gl_cycle *cycle)
{
    /* Epochs wrap, so after an abandoned cycle an unswept block could look new. The next cycle is
     * then a major one. */
    cycle->sticky_marks = cycle->options->generational && cycle->barrier &&
                          !cycle->record.abandoned && !cycle->abandoned_in_a_row;
    /* That slows the program down, so only while leaks keep coming. And the barrier does not see
     * what asynchronous requests write to pinned pages. */
    cycle->parking.watched =
        cycle->barrier == &gl_uffd_barrier && cycle->parking.evicted_bytes && !gl_asynchronous_io;
    if (cycle->barrier)
        cycle->barrier->end(cycle->sticky_marks || cycle->parking.watched);
}

static void sweep(struct gl_cycle *cycle)
{
    struct gl_cycle_record *record = &cycle->record;
    const struct gl_mode_policy *policy = gl_mode_policy(cycle->options->mode);
    struct gl_sweep sweep = {.heap = cycle->heap,
                             .mode = cycle->options->mode,
                             .halted = &cycle->halted,
                             .observer = cycle->observer,
                             .parking =
                                 gl_mode_parks(cycle->options->mode) ? &cycle->parking : NULL};
    gl_heap_set_phase(cycle->heap, GL_HEAP_SWEEPING);
    if (!record->minor)
        gl_chunks_renew_blacklist(&cycle->heap->chunks);
    /* Near the limit, too, even a little is worth evicting. */
    gl_parking_begin(&cycle->parking, record->trigger != GL_TRIGGER_GROWTH);
    gl_sweep(&sweep);
    record->live_bytes = sweep.marked_bytes;
    record->born_bytes = sweep.born_bytes;
    record->unreachable_bytes = sweep.unreachable_bytes;
    record->unreachable_blocks = sweep.unreachable_blocks;
    record->reclaimed_bytes = sweep.reclaimed_bytes;
    record->reclaimed_blocks = sweep.reclaimed_blocks;
    if (policy->after_sweep)
        policy->after_sweep(cycle);
}

/* ---- 8. Finish ---- */

static void finish(struct gl_cycle *cycle, uint64_t cpu_before_ns)
{
    struct gl_cycle_record *record = &cycle->record;
    gl_cycle_teach_pacer(cycle);
    if (cycle->parking.watched)
        cycle->barrier->end(cycle->sticky_marks);
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);
    cycle->abandoned_in_a_row = record->abandoned ? cycle->abandoned_in_a_row + 1 : 0;
    record->heap_end_bytes = gl_heap_used_bytes(cycle->heap);
    record->end_ns = gl_now_ns();
    record->cpu_ns += cycle->program_thread ? record->end_ns - record->start_ns
                                            : gl_services_cpu_ns() - cpu_before_ns;
    gl_cycle_end_pacing(cycle);
    /* A cycle that was interrupted for the program's sake does not count as abandoned. */
    if (!record->abandoned || !(cycle->interrupted || record->abandoned == gl_cycle_interrupted))
        gl_stats_cycle(record);
}

/* ---- The whole ---- */

const char *gl_cycle_run(struct gl_cycle *cycle, enum gl_trigger trigger)
{
    struct gl_cycle_record *record = &cycle->record;
    uint64_t cpu_before_ns = cycle->program_thread ? 0 : gl_services_cpu_ns();
    *record = (struct gl_cycle_record){.trigger = trigger,
                                       .barrier = GL_BARRIER_NONE,
                                       .start_ns = gl_now_ns(),
                                       .heap_start_bytes = gl_heap_used_bytes(cycle->heap)};
    gl_cycle_begin_pacing(cycle);
    gl_heap_set_phase(cycle->heap, GL_HEAP_MARKING);

    const char *failure = gl_cycle_ask_kernel(cycle, gl_needs_exact_verdicts(cycle->options));
    if (!failure)
        failure = mark(cycle);
    if (!failure)
        failure = confirm(cycle);
    record->abandoned = failure;
    record->marked_ns = failure ? 0 : gl_now_ns();
    gl_cycle_pace_after_marking(cycle);
    disarm(cycle);
    if (!failure)
        sweep(cycle);
    finish(cycle, cpu_before_ns);
    return failure;
}

/* ---- Between cycles ---- */

void gl_cycle_init(struct gl_cycle *cycle, struct gl_range own_data, const char *store)
{
    cycle->roots = (struct gl_roots){.heap = cycle->heap, .own_data = own_data};
    gl_parking_init(&cycle->parking, cycle->heap, cycle->options, store);
    cycle->parking.pauser = gl_cycle_pauser(cycle);
    if (cycle->options->verify)
        gl_heap_keep_doubts(cycle->heap);
}

void gl_cycle_leave(struct gl_cycle *cycle)
{
    drop_barrier(cycle);
    gl_marking_end_helpers(&cycle->marking);
}

void gl_cycle_after_fork(struct gl_cycle *cycle)
{
    gl_clone_after_fork();
    gl_audit_after_fork();
    gl_parking_after_fork(&cycle->parking);
    gl_heap_after_fork(cycle->heap);
    cycle->marking = (struct gl_marking){0};
    cycle->roots = (struct gl_roots){.heap = cycle->heap, .own_data = cycle->roots.own_data};
    cycle->barrier = NULL;
    cycle->program_thread = NULL;
    cycle->sticky_marks = false;
    cycle->interrupted = false;
}
