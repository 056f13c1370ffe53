/* concurrent.c - marking while the program runs: with a barrier that tells what it wrote, or
 * optimistically, with none. */
#include "scan/cycle/cycle.h"
#include "scan/cycle/sweep.h"
#include "scan/held/held.h"

enum {
    MOST_ROUNDS = 24,  /* of pre-cleaning before each attempt at the final pause */
    MOST_SETBACKS = 3, /* rounds that were no shorter than the one before */
    MOST_ATTEMPTS = 8, /* the last one outlasts the target if it must */
    MOST_LAPSES = 3,
    MOST_RESCANS = 4,     /* of everything, for want of a barrier */
    MOST_LOOKS = 16,      /* at blocks that are about to be condemned, likewise */
    HOPELESS_TARGETS = 4, /* rounds that stay this much too long leave few attempts */
};

#define SUSPICIOUS_LOSS (256 * GL_KIB)

/* Each round and each pause spends a microsecond or more on every mapping. With thousands of them,
 * a round that only shortens the scanning further costs more than it saves. */
static uint64_t pause_target_ns(const struct gl_cycle *cycle)
{
    return gl_max(cycle->options->pause_ns, cycle->roots.mappings.count * GL_US / 2);
}

static void ignore(void *context, struct gl_range range)
{
    (void)context;
    (void)range;
}

/* Readies every thread for the barrier, and tells how much of each stack is in use. */
static const char *start_pause(struct gl_cycle *cycle)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_START);
    if (failure)
        return failure;
    if (cycle->barrier)
        cycle->barrier->stopped();
    else /* nothing would tell where later blocks are stored, so they are not judged */
        gl_cycle_give_verdict(cycle);
    gl_cycle_release(cycle);
    return NULL;
}

/* Outside the heap, only private anonymous memory is ever taken for clean. */
static void queue_pinned(void *context, struct gl_range pages)
{
    struct gl_cycle *cycle = context;
    if (gl_range_has(gl_chunks_range(&cycle->heap->chunks), pages.start)) {
        gl_marker_dirty(cycle->marking.leader, pages);
        return;
    }
    for (const struct gl_mapping *mapping;
         pages.start < pages.end && (mapping = gl_maps_from(&cycle->roots.mappings, pages.start));
         pages.start = mapping->range.end) {
        struct gl_range reach = {pages.start - 8, pages.end + 8}; /* for a pointer on the border */
        if (mapping->backing == GL_BACKING_ANONYMOUS && !mapping->shared && mapping->readable)
            gl_marker_root(cycle->marking.leader, gl_range_clip(reach, mapping->range));
    }
}

/* No barrier watches evicted pages. An audit leaves live blocks on them, and has to be exact. */
static void queue_evicted(struct gl_cycle *cycle)
{
    for (struct gl_range rest = GL_EVERYWHERE, run;
         run = gl_chunks_first_run(&cycle->heap->chunks, GL_CHUNKS_EVICTED, rest, true),
                         run.start < run.end;
         rest.start = run.end)
        gl_marker_dirty(cycle->marking.leader, run);
}

static const char *queue_changes(struct gl_cycle *cycle, bool stopped)
{
    const char *failure = gl_cycle_list_roots(cycle, false);
    if (failure)
        return failure;
    if (stopped)
        gl_held_peek(true);
    bool any_marked = cycle->passed || cycle->record.minor;
    if (cycle->barrier)
        cycle->barrier->harvest_heap(!stopped, any_marked ? gl_marker_dirty : ignore,
                                     cycle->marking.leader);
    else if (any_marked && !stopped)
        gl_marker_dirty(cycle->marking.leader, gl_chunks_range(&cycle->heap->chunks));
    if (stopped && cycle->options->mode == GL_MODE_AUDIT)
        queue_evicted(cycle);
    gl_held_harvest_pinned(any_marked ? queue_pinned : ignore, cycle);
    bool brief = !cycle->roots.exact && (cycle->barrier ? cycle->passed : stopped);
    return gl_cycle_queue_roots(
        cycle,
        (struct gl_root_pass){.barrier = cycle->barrier, .stopped = stopped, .brief = brief});
}

static const char *drain(struct gl_cycle *cycle)
{
    bool drained = gl_marking_drain(&cycle->marking, cycle->markers, gl_cycle_pace, cycle);
    return drained ? NULL : gl_cycle_interrupted;
}

/* Leaves the time spent scanning in *scan_ns: on the CPU, since a busy machine is no setback. */
static const char *run_round(struct gl_cycle *cycle, uint64_t *scan_ns)
{
    const char *failure = queue_changes(cycle, false);
    if (failure)
        return failure;
    uint64_t start_ns = gl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if ((failure = drain(cycle)))
        return failure;
    *scan_ns = gl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    cycle->record.rounds++;
    return gl_cycle_pace(cycle) ? NULL : gl_cycle_interrupted;
}

/* Rescans until the next round would fit into a pause, or rounds stop getting shorter. Sets
 * *at_floor if that is because of roots that every round has to read, however soon it follows. */
static const char *preclean(struct gl_cycle *cycle, uint64_t *scan_ns, bool *at_floor)
{
    uint64_t short_ns = pause_target_ns(cycle) / 4;
    for (int rounds = 0, setbacks = 0; rounds < MOST_ROUNDS && setbacks < MOST_SETBACKS; rounds++) {
        if (*scan_ns <= short_ns || cycle->barrier->lapsed())
            break;
        uint64_t previous_ns = *scan_ns;
        size_t previous_roots = cycle->last_root_bytes, scanned = cycle->marking.scanned_bytes;
        const char *failure = run_round(cycle, scan_ns);
        if (failure)
            return failure;
        scanned = cycle->marking.scanned_bytes - scanned;
        *at_floor = cycle->last_root_bytes > gl_max(previous_roots, scanned) / 8 * 7;
        if (*at_floor)
            break;
        if (*scan_ns > previous_ns / 4 * 3) {
            setbacks += cycle->holding;
            cycle->holding = true;
            gl_cycle_pace(cycle);
        }
    }
    return NULL;
}

static bool is_before(void *deadline_ns)
{
    return gl_now_ns() < *(uint64_t *)deadline_ns;
}

/* Sets *done at the verdict. */
static const char *final_pause(struct gl_cycle *cycle, bool last, bool *done)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_RETRY);
    if (failure)
        return failure;
    failure = queue_changes(cycle, true);
    /* Stopping and listing the roots would cost the same again, so some scanning is always due. */
    uint64_t queued_ns = gl_now_ns(), target_ns = pause_target_ns(cycle);
    uint64_t deadline_ns = gl_max(cycle->stop.start_ns + target_ns, queued_ns + target_ns / 2);
    bool drained = !failure && gl_marking_drain(&cycle->marking, cycle->markers_stopped, is_before,
                                                &deadline_ns);
    if (!failure && (drained || last)) {
        cycle->record.overrun = !drained;
        cycle->pause.kind = GL_PAUSE_FINAL;
        failure = gl_cycle_finish_marking(cycle, GL_ROOTS_ALL);
        *done = !failure;
    }
    cycle->pause.roots_ns = queued_ns - cycle->stop.stopped_ns;
    cycle->pause.rescan_ns = gl_now_ns() - queued_ns;
    if (*done && cycle->options->verify)
        gl_verify_marks(cycle);
    if (*done && cycle->barrier)
        gl_cycle_give_verdict(cycle);
    cycle->holding = !*done;
    gl_cycle_pace(cycle);
    gl_cycle_release(cycle);
    return failure;
}

const char *gl_mark_concurrently(struct gl_cycle *cycle)
{
    const struct gl_barrier *barrier = cycle->barrier;
    uint64_t scan_ns = 0;
    const char *failure = start_pause(cycle);
    if (!failure)
        failure = run_round(cycle, &scan_ns);
    cycle->passed = true;
    bool done = false;
    for (int attempts = 1, lapses = 0; !failure && !done; scan_ns = UINT64_MAX) {
        bool at_floor = false;
        failure = preclean(cycle, &scan_ns, &at_floor);
        if (at_floor && scan_ns > pause_target_ns(cycle) / 2)
            attempts = MOST_ATTEMPTS;
        if (scan_ns > HOPELESS_TARGETS * pause_target_ns(cycle) && !barrier->lapsed())
            attempts += MOST_ATTEMPTS / 2;
        /* After a lapse everything is dirty, which is sound but makes for a long pause. */
        if (!failure && barrier->lapsed() && lapses++ < MOST_LAPSES && !barrier->begin(cycle->heap))
            failure = start_pause(cycle);
        else if (!failure)
            failure = final_pause(cycle, attempts++ >= MOST_ATTEMPTS || barrier->lapsed(), &done);
    }
    /* What the brief passes left out. */
    if (!failure && !cycle->roots.exact)
        failure = gl_cycle_queue_roots(cycle, (struct gl_root_pass){.share = GL_ROOTS_UNINHERITED});
    if (!failure)
        failure = drain(cycle);
    cycle->record.dirtied_bytes = cycle->marking.marked_bytes - cycle->first_pass_bytes;
    cycle->record.dirty_pages = cycle->marking.dirty_pages;
    return failure;
}

static struct gl_forecast forecast(struct gl_cycle *cycle)
{
    return gl_sweep_forecast(cycle->heap, gl_marker_word, cycle->marking.leader);
}

/* Links that change faster than the marker follows them can fool every round, as those of a list
 * that keeps being reversed. Much that was live then seems to die at once, and goes on changing. */
static const char *watch_the_doomed(struct gl_cycle *cycle)
{
    const char *failure = NULL;
    for (int looks = 0; !failure && looks < MOST_LOOKS; looks++) {
        gl_sleep_ns(GL_MS);
        bool suspicious = forecast(cycle).once_reached_bytes >= SUSPICIOUS_LOSS;
        failure = drain(cycle);
        if (!suspicious)
            break;
    }
    return failure;
}

/* A round misses a block only if its pointer moves past the marker just then, while a leak is
 * missed by every round. So rounds go on until one saves nothing. The pause is still needed: for
 * what only the threads hold, and for parked.grace. */
const char *gl_mark_optimistically(struct gl_cycle *cycle)
{
    uint64_t scan_ns;
    const char *failure = start_pause(cycle);
    if (!failure)
        failure = run_round(cycle, &scan_ns);
    cycle->passed = true;
    struct gl_forecast doomed = {.blocks = SIZE_MAX};
    for (int rescans = 0; !failure && rescans < MOST_RESCANS; rescans++) {
        size_t previous = doomed.blocks;
        doomed = forecast(cycle);
        if (!doomed.blocks || doomed.blocks >= previous)
            break;
        failure = run_round(cycle, &scan_ns);
    }
    bool done = false;
    for (int attempts = 1; !failure && !done; attempts++) {
        failure = final_pause(cycle, attempts >= MOST_ATTEMPTS / 2, &done);
        if (!failure)
            failure = drain(cycle);
    }
    return failure || doomed.once_reached_bytes < SUSPICIOUS_LOSS ? failure
                                                                  : watch_the_doomed(cycle);
}
