#include "scan/stats/tally.h"

#include "scan/stats/longest.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

/* Ordinary faults come by the million and would push all else out of the record. */
#define SHORTEST_KEPT_FAULT_NS (100 * GL_US)

const char *const gl_pause_kind_names[GL_PAUSE_KINDS] = {"start", "retry", "final", "report",
                                                         "park"};
const char *const gl_pause_part_names[GL_PAUSE_PARTS] = {"stop", "roots", "rescan"};
const char *const gl_trigger_names[GL_TRIGGERS] = {"growth", "limit", "period", "request",
                                                   "no_memory"};
const char *const gl_delay_names[GL_DELAY_KINDS] = {"fault", "assist", "memory"};
const uint64_t gl_pause_band_us[GL_PAUSE_BANDS] = {
    10,    20,    50,     100,    200,    500,     1000,    2000,    5000,     10000,
    20000, 50000, 100000, 200000, 500000, 1000000, 2000000, 5000000, 10000000, GL_OFF,
};

struct gl_tally gl_tally;
struct gl_run gl_run;

/* Most processes record nothing before they fork, and then the child has nothing to clear. */
static _Atomic bool tally_touched;

static void touch_tally(void)
{
    if (!gl_load_relaxed(&tally_touched))
        atomic_store(&tally_touched, true);
}

struct gl_recorded *gl_stats_recorded(void)
{
    touch_tally();
    return &gl_tally.recorded;
}

static void clear_tally(void)
{
    /* Dropping the pages is cheaper than copying them from the parent in order to zero them. */
    if (atomic_exchange(&tally_touched, false) &&
        gl_sys(SYS_madvise, &gl_tally, sizeof gl_tally, MADV_DONTNEED) != 0)
        memset(&gl_tally, 0, sizeof gl_tally);
}

void gl_stats_start(const struct gl_options *options)
{
    clear_tally();
    gl_longest_restart();
    gl_run.options = options;
    gl_run.warmup_ns = options->warmup_ns;
    gl_run.start_ns = gl_now_ns();
    if ((options->events[0] || options->control) && gl_run.cycles.item_words == 0) {
        gl_event_ring_create(&gl_run.cycles, GL_KEPT_CYCLES, sizeof(struct gl_cycle_entry));
        gl_event_ring_create(&gl_run.pauses, GL_KEPT_PAUSES, sizeof(struct gl_pause_record));
        gl_event_ring_create(&gl_run.delays, GL_KEPT_DELAYS, sizeof(struct gl_delay_entry));
    }
    gl_event_ring_restart(&gl_run.cycles);
    gl_event_ring_restart(&gl_run.pauses);
    gl_event_ring_restart(&gl_run.delays);
}

uint64_t gl_run_cpu_ns(uint64_t collector_cpu_ns)
{
    /* A collector's time is read apart from the clock, and so may be a little ahead of it. */
    return gl_max(gl_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + gl_load_relaxed(&gl_tally.clone_cpu_ns),
                  collector_cpu_ns);
}

void gl_stats_clone_cpu(uint64_t cpu_ns)
{
    touch_tally();
    gl_count_up(&gl_tally.clone_cpu_ns, cpu_ns);
}

static bool is_warmup(uint64_t time_ns)
{
    return gl_excess(time_ns, gl_run.start_ns) < gl_run.warmup_ns;
}

/* The caller runs the cycle, so its own faults cost the program nothing. */
static uint64_t faults_of_other_threads(void)
{
    struct rusage process = {0}, thread = {0};
    gl_sys(SYS_getrusage, RUSAGE_THREAD, &thread);
    gl_sys(SYS_getrusage, RUSAGE_SELF, &process);
    return gl_excess((uint64_t)process.ru_minflt, (uint64_t)thread.ru_minflt);
}

/* Under these barriers the kernel serves write faults without a signal, so they cannot be timed.
 * Its count of minor faults, which includes first touches, is multiplied by a typical cost. */
static void estimate_faults(const struct gl_cycle_record *cycle)
{
    enum gl_barrier_kind barrier = cycle->barrier;
    static const uint64_t typical_ns[GL_BARRIER_KINDS] = {
        [GL_BARRIER_UFFD] = 900, [GL_BARRIER_SNAPSHOT] = 3000};
    if (!typical_ns[barrier])
        return;
    uint64_t count = gl_excess(faults_of_other_threads(), gl_tally.faults_at_start);
    if (is_warmup(cycle->start_ns))
        gl_count_up(&gl_tally.warmup_delay_ns[GL_DELAY_FAULT], count * typical_ns[barrier]);
    else
        gl_stats_estimated_faults(count, count * typical_ns[barrier]);
}

static void charge_pause_to_cycle(const struct gl_pause_record *pause)
{
    struct gl_cycle_entry *cycle = &gl_tally.current;
    switch (pause->kind) {
    case GL_PAUSE_START:
        if (cycle->start_pause_ns == 0)
            gl_tally.faults_at_start = faults_of_other_threads();
        cycle->start_pause_ns += pause->total_ns;
        break;
    case GL_PAUSE_RETRY:
        cycle->retry_pause_ns += pause->total_ns;
        break;
    case GL_PAUSE_FINAL:
        cycle->final_pause_ns += pause->total_ns;
        break;
    case GL_PAUSE_REPORT:
    case GL_PAUSE_PARK:
        return;
    }
    cycle->pauses++;
}

void gl_stats_pause_ending(const struct gl_pause_record *pause)
{
    if (!is_warmup(pause->start_ns))
        gl_longest_add_pause(pause);
}

void gl_stats_pause(const struct gl_pause_record *pause)
{
    touch_tally();
    charge_pause_to_cycle(pause);
    gl_event_ring_push(&gl_run.pauses, pause);
    if (is_warmup(pause->start_ns))
        return;
    size_t band = 0;
    while (band < GL_PAUSE_BANDS - 1 && pause->total_ns > gl_pause_band_us[band] * GL_US)
        band++;
    gl_count_up(&gl_tally.pauses_by_band[band], 1);
    gl_count_up(&gl_tally.pauses_by_kind[pause->kind], 1);
    gl_histogram_add(&gl_tally.pauses, pause->total_ns);
    gl_histogram_add(&gl_tally.pause_parts[GL_PART_STOP], pause->stop_ns);
    gl_histogram_add(&gl_tally.pause_parts[GL_PART_ROOTS], pause->roots_ns);
    gl_histogram_add(&gl_tally.pause_parts[GL_PART_RESCAN], pause->rescan_ns);
    gl_utilisation_add_pause(&gl_tally.utilisation, pause->start_ns, pause->total_ns);
}

static struct gl_reason *find_reason(const char *text)
{
    struct gl_reason *reason = gl_tally.reasons;
    for (; reason < &gl_tally.reasons[GL_REASONS - 1]; reason++) {
        if (!gl_load_relaxed(&reason->text))
            gl_store_relaxed(&reason->text, text);
        if (strcmp(gl_load_relaxed(&reason->text), text) == 0)
            return reason;
    }
    gl_store_relaxed(&reason->text, "other reasons");
    return reason;
}

static void count_abandoned(const char *why)
{
    gl_count_up(&find_reason(why)->cycles, 1);
    gl_store_relaxed(&gl_tally.last_abandoned, why);
    GL_STATS_ADD(abandoned_cycles, 1);
}

static void count_completed(const struct gl_cycle_record *cycle)
{
    gl_count_up(&gl_tally.cycles_by_barrier[cycle->barrier], 1);
    gl_count_up(&gl_tally.cycles_by_trigger[cycle->trigger], 1);
    GL_STATS_ADD(minor_cycles, cycle->minor);
    gl_count_up(&gl_tally.floating.born, cycle->born_bytes);
    gl_count_up(&gl_tally.floating.dirtied, cycle->dirtied_bytes);
    GL_STATS_SET(live_bytes, cycle->live_bytes);
    GL_STATS_SET(root_bytes, cycle->root_bytes);
    GL_STATS_SET(unreachable_bytes, cycle->unreachable_bytes);
    GL_STATS_SET(unreachable_blocks, cycle->unreachable_blocks);
    gl_store_relaxed(&gl_tally.floating.last_born, cycle->born_bytes);
    gl_store_relaxed(&gl_tally.floating.last_dirtied, cycle->dirtied_bytes);
    GL_STATS_ADD(cycles, 1);
}

static void charge_delays_to_cycle(struct gl_cycle_entry *cycle)
{
    for (size_t kind = 0; kind < GL_DELAY_KINDS; kind++) {
        uint64_t total_ns = gl_load_relaxed(&gl_tally.delays[kind].total_ns) +
                            gl_load_relaxed(&gl_tally.warmup_delay_ns[kind]);
        if (kind == GL_DELAY_FAULT)
            total_ns += gl_load_relaxed(&gl_tally.estimated_faults.total_ns);
        cycle->delay_ns[kind] = total_ns - gl_tally.delay_charged_ns[kind];
        gl_tally.delay_charged_ns[kind] = total_ns;
    }
}

void gl_stats_cycle(const struct gl_cycle_record *cycle)
{
    touch_tally();
    struct gl_cycle_entry entry = gl_tally.current;
    gl_tally.current = (struct gl_cycle_entry){0};
    entry.record = *cycle;
    if (cycle->marked_ns < cycle->start_ns) /* It was abandoned before marking ended. */
        entry.record.marked_ns = cycle->end_ns;
    if (entry.start_pause_ns != 0)
        estimate_faults(cycle);
    charge_delays_to_cycle(&entry);

    gl_count_up(&gl_tally.mark_ns, gl_excess(entry.record.marked_ns, cycle->start_ns));
    gl_count_up(&gl_tally.sweep_ns, gl_excess(cycle->end_ns, entry.record.marked_ns));
    gl_count_up(&gl_tally.cycle_cpu_ns, cycle->cpu_ns);
    GL_STATS_ADD(overruns, cycle->overrun && !is_warmup(entry.record.marked_ns));
    GL_STATS_ADD(dirty_pages, cycle->dirty_pages);
    GL_STATS_ADD(reclaimed_bytes, cycle->reclaimed_bytes);
    GL_STATS_ADD(reclaimed_blocks, cycle->reclaimed_blocks);
    gl_keep_highest(&gl_tally.peak_heap_bytes, cycle->heap_peak_bytes);
    if (cycle->abandoned)
        count_abandoned(cycle->abandoned);
    else
        count_completed(cycle);

    entry.number = gl_load_relaxed(&gl_tally.recorded.cycles) +
                   gl_load_relaxed(&gl_tally.recorded.abandoned_cycles);
    gl_event_ring_push(&gl_run.cycles, &entry);
    if (gl_run.options->trace)
        gl_log_trace_line(&entry);
}

void gl_stats_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    touch_tally();
    bool noticeable = kind != GL_DELAY_FAULT || duration_ns >= SHORTEST_KEPT_FAULT_NS;
    if (noticeable)
        gl_event_ring_push(&gl_run.delays, &(struct gl_delay_entry){kind, start_ns, duration_ns});
    if (is_warmup(start_ns)) {
        gl_count_up(&gl_tally.warmup_delay_ns[kind], duration_ns);
        return;
    }
    gl_histogram_add(&gl_tally.delays[kind], duration_ns);
    gl_utilisation_add_delay(&gl_tally.utilisation, start_ns, duration_ns);
    if (noticeable)
        gl_longest_add_delay(kind, start_ns, duration_ns);
}

void gl_stats_estimated_faults(uint64_t count, uint64_t duration_ns)
{
    touch_tally();
    gl_count_up(&gl_tally.estimated_faults.count, count);
    gl_count_up(&gl_tally.estimated_faults.total_ns, duration_ns);
}

struct gl_totals gl_stats_totals(void)
{
    return (struct gl_totals){
        .cycles = gl_load_relaxed(&gl_tally.recorded.cycles),
        .abandoned_cycles = gl_load_relaxed(&gl_tally.recorded.abandoned_cycles),
        .live_bytes = gl_load_relaxed(&gl_tally.recorded.live_bytes),
        .reclaimed_bytes = gl_load_relaxed(&gl_tally.recorded.reclaimed_bytes),
        .reclaimed_blocks = gl_load_relaxed(&gl_tally.recorded.reclaimed_blocks),
        .pauses = gl_load_relaxed(&gl_tally.pauses.count),
        .pause_total_ns = gl_load_relaxed(&gl_tally.pauses.total_ns),
        .pause_max_ns = gl_load_relaxed(&gl_tally.pauses.max_ns),
    };
}
