#include "scan/runtime/scheduler.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/os/log.h"
#include "scan/os/permits.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/pacer/limit.h"
#include "scan/park/copy.h"
#include "scan/threads/sigactions.h"

#include <sys/wait.h>

#define TICK GL_SECOND
enum { MOST_AUTO_MARKERS = 8, FAILURES_WORTH_A_WORD = 3, TICKS_AHEAD = 8 };

struct gl_duty gl_duty;

static void read_cgroup(void *unused)
{
    (void)unused;
    /* The kernel kills at its limit, and counts page tables and other processes too. */
    uint64_t limit = gl_cgroup_limit("");
    if (limit != GL_OFF || gl_duty.limit == GL_LIMIT_CGROUP)
        gl_duty.limit = limit == GL_OFF ? GL_OFF : limit / 10 * 9;
}

void gl_duty_follow_limit(void)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    if (cycle->options->limit_bytes == GL_LIMIT_CGROUP)
        gl_with_private_descriptors(read_cgroup, NULL);
    if (gl_duty.limit == GL_OFF)
        return;
    /* A batch that is being evicted is in memory twice, and no longer counts as used. */
    size_t in_transit = gl_mode_parks(cycle->options->mode) ? 2 * GL_COPY_BYTES : 0;
    size_t limit = gl_duty.limit - gl_min(in_transit, gl_duty.limit / 4);
    gl_pacer_set_limit(&cycle->pacer, gl_heap_share_of(limit, cycle->heap, cycle->slack_percent));
    if (cycle->pacer.limited)
        gl_chunks_release(&cycle->heap->chunks,
                          gl_excess(cycle->pacer.limit, gl_heap_used_bytes(cycle->heap)));
    if (cycle->pacer.over_limit && cycle->pacer.live && !gl_duty.told_of_limit) {
        gl_duty.told_of_limit = true;
        gl_log("live data needs more than the limit of %zu MiB; going on beyond it",
               (size_t)gl_duty.limit / GL_MIB);
    }
}

size_t gl_duty_threshold(void)
{
    const struct gl_cycle *cycle = &gl_duty.cycle;
    return cycle->halted && cycle->heap->honours_free ? GL_OFF : cycle->pacer.trigger;
}

void gl_duty_watch_for_fall(size_t used_bytes)
{
    gl_throttle_watch(gl_duty_threshold() == GL_OFF
                          ? (struct gl_slope){0}
                          : gl_pacer_slope(&gl_duty.cycle.pacer, used_bytes, gl_now_ns()));
}

void gl_duty_wait_for_trigger(void)
{
    const struct gl_pacer *pacer = &gl_duty.cycle.pacer;
    gl_throttle_watch((struct gl_slope){0}); /* or the new threshold could undo a fall */
    gl_throttle_end_cycle(gl_duty_threshold(), pacer->goal - (pacer->goal - pacer->trigger) / 2);
    gl_duty_watch_for_fall(pacer->kept);
}

const char *gl_duty_heed_filters(void)
{
    const char *objection = gl_permits_objection();
    if (objection)
        gl_collector_halt(objection);
    return objection;
}

/* An inline system call can put a filter on every thread, unseen by the wrappers. */
static const char *look_for_new_filter(void)
{
    uint64_t filters = gl_duty.cycle.self ? gl_duty.filters : gl_proc_filter_count();
    if (filters > gl_duty.filters) {
        if (gl_clone_reserve()) {
            gl_permits_try();
            gl_forget_probes();
            gl_duty.filters = filters;
        }
        gl_clone_unreserve();
    }
    return gl_duty_heed_filters();
}

const char *gl_duty_run_cycle(enum gl_trigger trigger)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    const char *failure = "no memory for marking";
    gl_duty.last_handed_bytes = gl_heap_handed_bytes(cycle->heap);
    const char *obstacle = gl_duty.retired ? gl_duty.retired : look_for_new_filter();
    if (obstacle) {
        failure = obstacle;
    } else if (cycle->marking.leader || gl_marking_init(&cycle->marking, cycle->heap)) {
        if (!cycle->self)
            gl_marking_start_helpers(&cycle->marking, cycle->markers_stopped);
        failure = gl_cycle_run(cycle, trigger, trigger >= GL_TRIGGER_PERIOD);
    }
    gl_duty.gave_way = failure && cycle->interrupted;
    if (!failure)
        gl_duty_follow_limit();
    else if (cycle->failures == FAILURES_WORTH_A_WORD && cycle->options->log[0])
        gl_log("cycles keep being abandoned: %s", failure);
    gl_duty.last_cycle_ns = gl_now_ns();
    gl_duty.cycle_wanted = false;
    gl_duty_wait_for_trigger();
    if (gl_duty.setup.cycled)
        gl_duty.setup.cycled();
    return failure;
}

void gl_duty_run_due_cycle(void *unused)
{
    (void)unused;
    gl_duty_run_cycle(gl_duty.cycle.pacer.limited ? GL_TRIGGER_LIMIT : GL_TRIGGER_GROWTH);
}

void gl_duty_count_markers(struct gl_cycle *cycle)
{
    uint64_t allowed[16] = {0};
    size_t cores = 0;
    gl_sys(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
    for (size_t i = 0; i < GL_COUNT(allowed); i++)
        cores += (size_t)__builtin_popcountl(allowed[i]);
    size_t asked = cycle->options->markers;
    /* More markers would use up the group's quota, and the kernel would then hold the program. */
    if (!asked)
        cores = gl_min(cores, gl_cgroup_cores(""));
    cycle->markers_stopped =
        (unsigned)(asked ? asked : gl_min(gl_max(cores, 1), MOST_AUTO_MARKERS));
    cycle->markers = (unsigned)(asked ? asked : gl_min(gl_max(cores / 2, 1), MOST_AUTO_MARKERS));
}

/* In this order, a service thread that comes or goes meanwhile cannot hide one of the program's. */
static bool only_the_leader_is_left(void)
{
    size_t services = gl_service_count(), threads = gl_proc_thread_count();
    return threads == gl_min(services, gl_service_count()) + 1;
}

/* glibc ends the process when its last thread returns. A bare exit call, or a seccomp filter that
 * kills, ends only the thread while ours exist. */
static void exit_if_alone(void)
{
    char line[1024];
    if (!only_the_leader_is_left())
        return;
    gl_proc_read(GL_PROC_LEADER_STAT, line, sizeof line);
    if (*gl_proc_stat_field(line, GL_STAT_STATE) != 'Z' || !only_the_leader_is_left())
        return;
    const char *field = gl_proc_stat_field(line, GL_STAT_EXIT_STATUS);
    int status = (int)gl_read_number(&field, 10);
    if (WIFSIGNALED(status))
        gl_actions_die_by(WTERMSIG(status));
    gl_sys(SYS_exit_group, WEXITSTATUS(status));
}

/* Pages that a growing heap will soon need again are not worth giving back. */
static void age_free_memory(struct gl_heap *heap)
{
    size_t used = gl_heap_used_bytes(heap), grown = gl_excess(used, gl_duty.last_used_bytes);
    gl_duty.last_used_bytes = used;
    if (gl_peek(&heap->chunks.resident_free_count) * GL_CHUNK >= TICKS_AHEAD * grown)
        gl_chunks_age(&heap->chunks);
}

uint64_t gl_duty_tend(uint64_t *aged_ns)
{
    struct gl_heap *heap = gl_duty.cycle.heap;
    uint64_t now = gl_now_ns(), period = gl_duty.cycle.options->period_ns;
    if (now - *aged_ns >= TICK) {
        *aged_ns = now;
        age_free_memory(heap);
        if (!gl_throttle.floor) /* the pacer's rest may be over */
            gl_duty_watch_for_fall(gl_duty.cycle.pacer.kept);
        if (heap->any_wanted)
            gl_duty_recall(NULL);
        exit_if_alone();
    }
    uint64_t waited = now - gl_duty.last_cycle_ns;
    if (waited < period)
        return gl_min(TICK, period - waited);
    bool auditing = gl_duty.cycle.options->mode == GL_MODE_AUDIT;
    /* Blocks go through the caches without being counted, so only a long rest is told by it. */
    if (!auditing && gl_heap_handed_bytes(heap) == gl_duty.last_handed_bytes)
        return gl_min(TICK, period);
    gl_duty_run_cycle(GL_TRIGGER_PERIOD);
    gl_heap_trim(heap);
    return 0;
}

/* Descriptors are stable only in a cycle (span.stable). */
static void as_in_a_sweep(void (*work)(struct gl_parking *parking))
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_heap_set_phase(cycle->heap, GL_HEAP_SWEEPING);
    gl_cycle_move_pages(cycle, work);
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);
}

void gl_duty_recall(void *unused)
{
    (void)unused;
    as_in_a_sweep(gl_parking_recall);
}

static void look_everywhere(struct gl_parking *parking)
{
    gl_parking_look(parking, true);
    if (parking->options->mode == GL_MODE_AUDIT)
        gl_audit_recheck(parking->heap);
}

void gl_duty_look_for_uses(void *unused)
{
    (void)unused;
    if (gl_duty.cycle.heap->parked_bytes || gl_duty.cycle.options->mode == GL_MODE_AUDIT)
        as_in_a_sweep(look_everywhere);
}

void gl_duty_open_store(void *unused)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    (void)unused;
    if (!cycle->self && !cycle->parking.store.current)
        gl_store_open(&cycle->parking.store);
}
