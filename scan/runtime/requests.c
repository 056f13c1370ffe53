/* requests.c - what the rest of the library asks of the collector. */
#include "scan/barrier/mprotect.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/os/program_flags.h"
#include "scan/os/service.h"
#include "scan/park/evidence.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/altstack.h"
#include "scan/threads/safepoint.h"

/* A program that keeps asking in vain gets a second for cycles, and then a tenth of the time. */
enum { MOST_FUTILE_CYCLES = 8, REST_PER_CYCLE = 10 };
#define MOST_REST_OWED (REST_PER_CYCLE * GL_SECOND)

_Atomic uint64_t gl_bad_frees, gl_reclaimed_frees;

struct order {
    enum gl_trigger trigger;
    const char *failure;
};

static void run_order(void *argument)
{
    struct order *order = argument;
    order->failure = gl_duty_run_cycle(order->trigger);
}

static const char *collect(enum gl_trigger trigger)
{
    struct order order = {.trigger = trigger};
    const char *failure = gl_between_cycles(run_order, &order);
    return failure ? failure : order.failure;
}

const char *gl_collect_now(void)
{
    return collect(GL_TRIGGER_REQUEST);
}

bool gl_collector_make_room(size_t bytes)
{
    static _Atomic unsigned futile_cycles; /* in a row */
    static _Atomic size_t least_bytes;     /* that those were run for */
    static _Atomic uint64_t rest_until_ns;
    struct gl_cycle *cycle = &gl_duty.cycle;
    if (gl_duty.retired || gl_duty.runner == gl_cpu_thread_pointer())
        return false;
    uint64_t start_ns = gl_now_ns();
    if (futile_cycles >= MOST_FUTILE_CYCLES && start_ns + MOST_REST_OWED < rest_until_ns &&
        bytes >= least_bytes / 2)
        return false;
    bool collected = !collect(GL_TRIGGER_NO_MEMORY);
    bool futile = !collected || cycle->record.reclaimed_bytes < cycle->record.live_bytes / 16 + 1;
    least_bytes = futile_cycles ? gl_min(least_bytes, bytes) : bytes;
    futile_cycles = futile ? futile_cycles + 1 : 0;
    uint64_t cost_ns = REST_PER_CYCLE * (gl_now_ns() - start_ns);
    rest_until_ns =
        futile ? gl_min(gl_max(rest_until_ns, start_ns), start_ns + MOST_REST_OWED) + cost_ns : 0;
    gl_defer_stops();
    gl_heap_trim(cycle->heap);
    gl_allow_stops();
    gl_stats_delay(GL_DELAY_MEMORY, start_ns, gl_now_ns() - start_ns);
    return collected;
}

struct inspection_order {
    gl_inspector *inspector;
    void *context;
    const char *failure;
};

static void run_inspection(void *argument)
{
    struct inspection_order *order = argument;
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_duty_look_for_uses(NULL);
    if (cycle->self || !cycle->marking.leader)
        order->failure = "the collector's thread cannot be started";
    else if (!(order->failure = gl_cycle_prepare(cycle, true)))
        order->failure = gl_inspect_in_clone(cycle, order->inspector, order->context);
    cycle->failures += order->failure != NULL;
}

const char *gl_inspect(gl_inspector *inspector, void *context)
{
    struct inspection_order order = {inspector, context, NULL};
    const char *failure = gl_between_cycles(run_inspection, &order);
    return failure ? failure : order.failure;
}

void gl_collector_look_for_uses(void)
{
    if (gl_duty.cycle.heap->parked_bytes || gl_duty.cycle.options->mode == GL_MODE_AUDIT)
        gl_between_cycles(gl_duty_look_for_uses, NULL);
}

void gl_collector_open_store(void)
{
    static _Atomic int tried_in_pid; /* a daemon may switch users for each request */
    const struct gl_cycle *cycle = &gl_duty.cycle;
    if (gl_mode_parks(cycle->options->mode) && !cycle->parking.store.current &&
        (atomic_exchange(&tried_in_pid, gl_threads.pid) != gl_threads.pid ||
         !gl_credentials_changed))
        gl_between_cycles(gl_duty_open_store, NULL);
}

void gl_collector_recall(struct gl_range range)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    if (!cycle->heap || !gl_mode_parks(cycle->options->mode) ||
        !gl_range_overlaps(range, gl_chunks_range(&cycle->heap->chunks)))
        return;
    bool withdrawn = gl_defer_stops() && gl_parked_advise(cycle->heap, range);
    gl_allow_stops();
    if (withdrawn && !gl_duty.retired && gl_collector_can_wait() &&
        gl_sys(SYS_getpid) == gl_threads.pid)
        gl_between_cycles(gl_duty_recall, NULL);
}

bool gl_collector_retired(void)
{
    return gl_duty.retired != NULL;
}

bool gl_collector_halt(const char *reason)
{
    const char *none = NULL;
    return atomic_compare_exchange_strong(&gl_duty.cycle.halted, &none, reason);
}

bool gl_collector_halted(void)
{
    return gl_duty.cycle.halted != NULL;
}

void gl_collector_asynchronous_io_begins(void)
{
    gl_asynchronous_io = true;
    gl_keep_stack_writable();
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    gl_mprotect_lapse();
    gl_signal_mask(SIG_SETMASK, mask);
}

struct gl_gauges gl_gauges(void)
{
    const struct gl_cycle *cycle = &gl_duty.cycle;
    return (struct gl_gauges){
        .heap_bytes = gl_heap_used_bytes(cycle->heap),
        .mapped_bytes = gl_heap_footprint(cycle->heap),
        .goal_bytes = cycle->pacer.goal,
        .limit_bytes = gl_duty.limit < GL_LIMIT_CGROUP ? gl_duty.limit : GL_OFF,
        .collector_cpu_ns = gl_services_cpu_ns() + gl_clones_cpu_ns(),
        .false_verdicts =
            cycle->options->mode == GL_MODE_AUDIT ? gl_evidence.count : gl_reclaimed_frees,
        .suspects = gl_suspects,
        .bad_frees = gl_bad_frees,
        .parked_bytes = cycle->heap->parked_bytes + cycle->parking.resident_bytes,
        .evicted_bytes = cycle->heap->parked_bytes,
        .store_bytes = cycle->parking.store.bytes,
        .parked_uses = gl_evidence.count,
        .store_fault = cycle->parking.fault,
        .halted = cycle->halted,
    };
}
