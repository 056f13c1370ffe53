#include "scan/runtime/scheduler.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/clone.h"
#include "scan/os/log.h"
#include "scan/os/permits.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/pacer/limit.h"
#include "scan/park/copy.h"
#include "scan/park/lanes.h"

/* From this size on, a heap is worth a thread that returns its idle pages. */
#define TENDED_HEAP (8 * GL_MIB)
enum { MOST_AUTO_MARKERS = 8, FAILURES_WORTH_A_WORD = 3 };

static struct gl_cycle cycle;

static struct {
    struct gl_collector_setup setup;
    _Atomic bool cycle_wanted;
    _Atomic bool gave_way; /* the last cycle was interrupted */
    const char *_Atomic retired;
    uint64_t limit;   /* of the whole process */
    uint64_t filters; /* on the collector's threads, as far as they were tried */
    bool told_of_limit;
    uint64_t last_cycle_ns;
    size_t last_handed_bytes;
} scheduler;

struct gl_cycle *gl_scheduler_cycle(void)
{
    return &cycle;
}

const struct gl_collector_setup *gl_scheduler_setup(void)
{
    return &scheduler.setup;
}

/* ---- The limit ---- */

static void read_cgroup(void *unused)
{
    (void)unused;
    /* The kernel kills at its limit, and counts page tables and other processes too. */
    uint64_t limit = gl_cgroup_limit("");
    if (limit != GL_OFF || scheduler.limit == GL_LIMIT_CGROUP)
        scheduler.limit = limit == GL_OFF ? GL_OFF : limit / 10 * 9;
}

static void follow_limit(void)
{
    if (cycle.options->limit_bytes == GL_LIMIT_CGROUP)
        gl_with_private_descriptors(read_cgroup, NULL);
    if (scheduler.limit == GL_OFF)
        return;
    /* A batch that is being evicted is in memory twice, and no longer counts as used. */
    size_t in_transit = gl_mode_parks(cycle.options->mode) ? 2 * GL_COPY_BYTES : 0;
    size_t limit = scheduler.limit - gl_min(in_transit, scheduler.limit / 4);
    gl_pacer_set_limit(&cycle.pacer, gl_heap_share_of(limit, cycle.heap, cycle.slack_percent));
    if (cycle.pacer.limited)
        gl_chunks_release(&cycle.heap->chunks,
                          gl_excess(cycle.pacer.limit, gl_heap_used_bytes(cycle.heap)));
    if (cycle.pacer.over_limit && cycle.pacer.live && !scheduler.told_of_limit) {
        scheduler.told_of_limit = true;
        gl_log("live data needs more than the limit of %zu MiB; going on beyond it",
               (size_t)scheduler.limit / GL_MIB);
    }
}

uint64_t gl_scheduler_limit(void)
{
    return scheduler.limit < GL_LIMIT_CGROUP ? scheduler.limit : GL_OFF;
}

/* ---- The trigger ---- */

size_t gl_scheduler_threshold(void)
{
    return cycle.halted && cycle.heap->honours_free ? GL_OFF : cycle.pacer.trigger;
}

void gl_scheduler_watch_for_fall(size_t used_bytes)
{
    gl_throttle_watch(gl_scheduler_threshold() == GL_OFF
                          ? (struct gl_slope){0}
                          : gl_pacer_slope(&cycle.pacer, used_bytes, gl_now_ns()));
}

static void wait_for_trigger(void)
{
    const struct gl_pacer *pacer = &cycle.pacer;
    gl_throttle_watch((struct gl_slope){0}); /* or the new threshold could undo a fall */
    gl_throttle_end_cycle(gl_scheduler_threshold(),
                          pacer->goal - (pacer->goal - pacer->trigger) / 2);
    gl_scheduler_watch_for_fall(pacer->kept);
}

bool gl_scheduler_want_cycle(void)
{
    return !atomic_exchange(&scheduler.cycle_wanted, true);
}

bool gl_scheduler_cycle_is_wanted(void)
{
    return scheduler.cycle_wanted;
}

/* ---- What keeps cycles from running ---- */

bool gl_collector_halt(const char *reason)
{
    const char *none = NULL;
    return atomic_compare_exchange_strong(&cycle.halted, &none, reason);
}

bool gl_collector_halted(void)
{
    return cycle.halted != NULL;
}

void gl_scheduler_retire(const char *reason)
{
    scheduler.retired = reason;
}

const char *gl_scheduler_retirement(void)
{
    return scheduler.retired;
}

bool gl_collector_retired(void)
{
    return scheduler.retired != NULL;
}

const char *gl_scheduler_heed_filters(void)
{
    const char *objection = gl_permits_objection();
    if (objection)
        gl_collector_halt(objection);
    return objection;
}

/* An inline system call can put a filter on every thread, unseen by the wrappers. */
static const char *look_for_new_filter(void)
{
    uint64_t filters = cycle.program_thread ? scheduler.filters : gl_proc_filter_count();
    if (filters > scheduler.filters) {
        if (gl_clone_reserve()) {
            gl_permits_try();
            gl_forget_probes();
            scheduler.filters = filters;
        }
        gl_clone_unreserve();
    }
    return gl_scheduler_heed_filters();
}

/* Every other cycle may finish, or a program that does this often would never be collected. */
void gl_scheduler_interrupt(void)
{
    cycle.interrupted = !scheduler.gave_way;
}

void gl_scheduler_end_interruption(void)
{
    cycle.interrupted = false;
}

/* ---- Running them ---- */

const char *gl_scheduler_run_cycle(enum gl_trigger trigger)
{
    const char *failure = "no memory for marking";
    scheduler.last_handed_bytes = gl_heap_handed_bytes(cycle.heap);
    const char *obstacle = scheduler.retired ? scheduler.retired : look_for_new_filter();
    if (obstacle) {
        failure = obstacle;
    } else if (cycle.marking.leader || gl_marking_init(&cycle.marking, cycle.heap)) {
        if (!cycle.program_thread)
            gl_marking_start_helpers(&cycle.marking, cycle.markers_stopped);
        failure = gl_cycle_run(&cycle, trigger);
    }
    scheduler.gave_way = failure && cycle.interrupted;
    if (!failure)
        follow_limit();
    else if (cycle.abandoned_in_a_row == FAILURES_WORTH_A_WORD && cycle.options->log[0])
        gl_log("cycles keep being abandoned: %s", failure);
    scheduler.last_cycle_ns = gl_now_ns();
    scheduler.cycle_wanted = false;
    wait_for_trigger();
    if (scheduler.setup.cycled)
        scheduler.setup.cycled();
    return failure;
}

void gl_scheduler_run_due_cycle(void *unused)
{
    (void)unused;
    gl_scheduler_run_cycle(cycle.pacer.limited ? GL_TRIGGER_LIMIT : GL_TRIGGER_GROWTH);
}

uint64_t gl_scheduler_keep_period(void)
{
    uint64_t period = cycle.options->period_ns, waited = gl_now_ns() - scheduler.last_cycle_ns;
    if (waited < period)
        return period - waited;
    /* A program that has taken nothing from the heap can have leaked little. An audit still looks.
     */
    if (cycle.options->mode != GL_MODE_AUDIT &&
        gl_heap_handed_bytes(cycle.heap) == scheduler.last_handed_bytes)
        return period;
    gl_scheduler_run_cycle(GL_TRIGGER_PERIOD);
    gl_heap_trim(cycle.heap);
    return 0;
}

/* ---- Coming and going ---- */

static void count_markers(void)
{
    uint64_t allowed[16] = {0};
    size_t cores = 0;
    gl_sys(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
    for (size_t i = 0; i < GL_COUNT(allowed); i++)
        cores += (size_t)__builtin_popcountl(allowed[i]);
    size_t asked = cycle.options->markers;
    /* More markers would use up the group's quota, and the kernel would then hold the program. */
    if (!asked)
        cores = gl_min(cores, gl_cgroup_cores(""));
    cycle.markers_stopped = (unsigned)(asked ? asked : gl_min(gl_max(cores, 1), MOST_AUTO_MARKERS));
    cycle.markers = (unsigned)(asked ? asked : gl_min(gl_max(cores / 2, 1), MOST_AUTO_MARKERS));
}

/* Where uses of parked blocks are to be traced to their stacks. */
static bool segregates_all(const struct gl_options *options)
{
    return options->mode == GL_MODE_AUDIT ||
           (options->mode == GL_MODE_PARK && options->stacks == GL_STACKS_ALL);
}

void gl_scheduler_resume(void)
{
    count_markers();
    gl_pacer_set_memory(&cycle.pacer, gl_memory_at_hand());
    if (!cycle.marking.leader)
        gl_marking_init(&cycle.marking, cycle.heap);
    gl_proc_open();
    scheduler.filters = gl_proc_filter_count();
    if (segregates_all(cycle.options) && !gl_maps_read(&cycle.roots.mappings, false))
        gl_lanes_learn_code(&cycle.roots.mappings, cycle.roots.own_data);
    gl_throttle_report_fall(&cycle.pacer);
    follow_limit();
    wait_for_trigger();
}

void gl_scheduler_rest(void)
{
    scheduler.cycle_wanted = false;
    scheduler.last_cycle_ns = gl_now_ns();
    gl_throttle_idle(
        gl_min(gl_scheduler_threshold(), gl_max(cycle.options->min_heap_bytes, TENDED_HEAP)));
}

void gl_scheduler_init(const struct gl_collector_setup *setup)
{
    scheduler.setup = *setup;
    scheduler.limit = setup->options->limit_bytes;
    cycle.heap = setup->heap;
    cycle.options = setup->options;
    cycle.observer = setup->observer;
    /* Until the rest of the process has been measured, it gets a quarter. */
    bool known = scheduler.limit < GL_LIMIT_CGROUP;
    gl_pacer_init(&cycle.pacer, setup->options, known ? scheduler.limit / 4 * 3 : GL_OFF);
    gl_cycle_init(&cycle, setup->own_data, setup->store);
    gl_evidence_init(setup->used, setup->options->mode == GL_MODE_AUDIT);
    if (segregates_all(setup->options))
        gl_lanes_segregate_all(setup->heap);
    gl_scheduler_rest();
}

void gl_scheduler_after_fork(bool at_once)
{
    gl_cycle_after_fork(&cycle);
    gl_throttle_after_fork();
    gl_scheduler_rest();
    /* Many children only exec, so the thread waits for the heap to grow a little. */
    size_t used = gl_heap_used_bytes(cycle.heap);
    gl_throttle_idle(at_once ? 0 : gl_max(gl_throttle_threshold(), used + GL_MIB));
    gl_throttle_report_fall(&cycle.pacer);
    gl_scheduler_watch_for_fall(used);
}
