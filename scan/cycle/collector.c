#include "scan/cycle/collector.h"

#include "scan/barrier/mprotect.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/choice.h"
#include "scan/cycle/clone.h"
#include "scan/cycle/limit.h"
#include "scan/os/log.h"
#include "scan/os/proc.h"
#include "scan/os/safepoint.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/roots/held.h"
#include "scan/world/handler.h"

#include <sched.h>

#define TICK GL_SECOND
/* From this size on, a heap is worth a thread that returns its idle pages. */
#define TENDED_HEAP (8 * GL_MIB)
#define INLINE_STACK_BYTES (256 * GL_KIB)
enum { MOST_AUTO_MARKERS = 8, FAILURES_WORTH_A_WORD = 3, MOST_FUTILE_CYCLES = 8 };

struct request {
    struct request *next;
    void (*errand)(void *);
    void *argument;
    _Atomic uint32_t done;
};

#define CLOSED ((struct request *)1)

_Atomic uint64_t gl_bad_frees;

static struct {
    struct gl_collector_setup setup;
    struct gl_cycle cycle;
    uint64_t limit; /* of the whole process */
    uint64_t last_cycle_ns;
    size_t last_handed_bytes;
    bool told_of_limit;
    _Atomic unsigned futile_cycles; /* for want of memory, in a row */
    _Atomic uint64_t rest_until_ns;

    struct gl_lock lock;
    _Atomic bool running, leaving, cycle_wanted;
    const char *_Atomic retired;
    _Atomic uint32_t bell;
    struct request *_Atomic requests; /* CLOSED while nobody would serve them */
    _Atomic uintptr_t runner;         /* the thread pointer of whoever runs cycles */
    char *inline_stack;
} collector;

static void ring(void)
{
    collector.bell++;
    gl_futex_wake_all(&collector.bell);
}

/* ---- Cycles, on whichever thread runs them ---- */

static void read_cgroup(void *unused)
{
    (void)unused;
    /* The kernel kills at its limit, and counts page tables and other processes too. */
    uint64_t limit = gl_cgroup_limit("");
    if (limit != GL_OFF || collector.limit == GL_LIMIT_CGROUP)
        collector.limit = limit == GL_OFF ? GL_OFF : limit / 10 * 9;
}

static void follow_limit(void)
{
    struct gl_cycle *cycle = &collector.cycle;
    if (cycle->options->limit_bytes == GL_LIMIT_CGROUP)
        gl_with_private_descriptors(read_cgroup, NULL);
    if (collector.limit == GL_OFF)
        return;
    gl_pacer_set_limit(&cycle->pacer, gl_heap_share_of(collector.limit, cycle->heap));
    if (cycle->pacer.limited)
        gl_chunks_release(&cycle->heap->chunks,
                          gl_excess(cycle->pacer.limit, gl_heap_used_bytes(cycle->heap)));
    if (cycle->pacer.over_limit && cycle->pacer.live && !collector.told_of_limit) {
        collector.told_of_limit = true;
        gl_log("live data needs more than the limit of %zu MiB; going on beyond it",
               (size_t)collector.limit / GL_MIB);
    }
}

static size_t idle_threshold(void)
{
    const struct gl_cycle *cycle = &collector.cycle;
    return cycle->halted && cycle->heap->honours_free ? GL_OFF : cycle->pacer.trigger;
}

static void wait_for_trigger(void)
{
    const struct gl_pacer *pacer = &collector.cycle.pacer;
    gl_throttle_end_cycle(idle_threshold(), pacer->goal - (pacer->goal - pacer->trigger) / 2);
}

static const char *run_cycle(enum gl_trigger trigger)
{
    struct gl_cycle *cycle = &collector.cycle;
    const char *failure = "no memory for marking";
    collector.last_handed_bytes = gl_heap_handed_bytes(cycle->heap);
    if (collector.retired) {
        failure = collector.retired;
    } else if (cycle->marking.leader || gl_marking_init(&cycle->marking, cycle->heap)) {
        if (!cycle->self)
            gl_marking_hire(&cycle->marking, cycle->markers_stopped);
        failure = gl_cycle_run(cycle, trigger, trigger >= GL_TRIGGER_PERIOD);
    }
    if (!failure)
        follow_limit();
    else if (cycle->failures == FAILURES_WORTH_A_WORD && cycle->options->log[0])
        gl_log("cycles keep being abandoned: %s", failure);
    collector.last_cycle_ns = gl_now_ns();
    collector.cycle_wanted = false;
    wait_for_trigger();
    if (collector.setup.cycled)
        collector.setup.cycled();
    return failure;
}

struct order {
    enum gl_trigger trigger;
    const char *failure;
};

static void run_order(void *argument)
{
    struct order *order = argument;
    order->failure = run_cycle(order->trigger);
}

static enum gl_trigger growth_trigger(void)
{
    return collector.cycle.pacer.limited ? GL_TRIGGER_LIMIT : GL_TRIGGER_GROWTH;
}

/* ---- The thread ---- */

static bool serve_requests(struct request *replacement)
{
    struct request *request = atomic_exchange(&collector.requests, replacement), *next;
    bool any = request != NULL;
    for (; request; request = next) {
        next = request->next;
        request->errand(request->argument);
        request->done = 1;
        gl_futex_wake_all(&request->done);
    }
    return any;
}

static void count_markers(struct gl_cycle *cycle)
{
    uint64_t allowed[16] = {0};
    size_t cores = 0;
    gl_sys(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
    for (size_t i = 0; i < GL_COUNT(allowed); i++)
        cores += (size_t)__builtin_popcountl(allowed[i]);
    size_t asked = cycle->options->markers;
    cycle->markers_stopped =
        (unsigned)(asked ? asked : gl_min(gl_max(cores, 1), MOST_AUTO_MARKERS));
    cycle->markers = (unsigned)(asked ? asked : gl_min(gl_max(cores / 2, 1), MOST_AUTO_MARKERS));
}

/* glibc ends the process when its last thread returns, but a bare exit call only ends the thread.
 */
static void exit_if_alone(void)
{
    enum { STATE_FIELD = 3, EXIT_STATUS_FIELD = 52 };
    char line[1024];
    if (gl_proc_thread_count() != gl_service_count() + 1 ||
        gl_read_file("/proc/self/stat", line, sizeof line) <= 0 ||
        *gl_proc_stat_field(line, STATE_FIELD) != 'Z' ||
        gl_proc_thread_count() != gl_service_count() + 1)
        return;
    const char *status = gl_proc_stat_field(line, EXIT_STATUS_FIELD);
    gl_sys(SYS_exit_group, gl_read_number(&status, 10) >> 8);
}

/* Returns how long to sleep. */
static uint64_t tend(uint64_t *aged_ns)
{
    struct gl_heap *heap = collector.cycle.heap;
    uint64_t now = gl_now_ns(), period = collector.cycle.options->period_ns;
    if (now - *aged_ns >= TICK) {
        *aged_ns = now;
        gl_chunks_age(&heap->chunks);
        exit_if_alone();
    }
    uint64_t waited = now - collector.last_cycle_ns;
    if (waited < period)
        return gl_min(TICK, period - waited);
    bool auditing = collector.cycle.options->mode == GL_MODE_AUDIT;
    /* Blocks go through the caches without being counted, so only a long rest is told by it. */
    if (!auditing && gl_heap_handed_bytes(heap) == collector.last_handed_bytes)
        return gl_min(TICK, period);
    run_cycle(GL_TRIGGER_PERIOD);
    gl_heap_trim(heap);
    return 0;
}

static void collector_main(void *unused)
{
    struct gl_cycle *cycle = &collector.cycle;
    (void)unused;
    collector.runner = gl_cpu_thread_pointer();
    gl_signal_mask(SIG_UNBLOCK, GL_FAULT_SIGNALS);
    count_markers(cycle);
    if (!cycle->marking.leader)
        gl_marking_init(&cycle->marking, cycle->heap);
    uint64_t aged_ns = gl_now_ns();
    for (uint32_t bell; bell = collector.bell, !collector.leaving;) {
        if (serve_requests(NULL))
            continue;
        if (collector.cycle_wanted)
            run_cycle(growth_trigger());
        else
            gl_futex_wait(&collector.bell, bell, tend(&aged_ns));
    }
    cycle->interrupted = false;
    serve_requests(CLOSED);
    if (collector.setup.leaving)
        collector.setup.leaving();
    gl_cycle_leave(cycle);
    collector.runner = 0;
}

static void arrive(void *unused)
{
    (void)unused;
    gl_proc_open();
    follow_limit();
    wait_for_trigger();
    if (collector.setup.arrived)
        collector.setup.arrived();
}

/* ---- Requests ---- */

static bool submit(void (*errand)(void *), void *argument)
{
    struct request request = {.next = collector.requests, .errand = errand, .argument = argument};
    do {
        if (request.next == CLOSED)
            return false;
    } while (!atomic_compare_exchange_weak(&collector.requests, &request.next, &request));
    ring();
    while (!request.done)
        gl_futex_wait(&request.done, 0, GL_FOREVER);
    return true;
}

static void prepare_caller(void)
{
    struct gl_thread *self = gl_thread_self();
    gl_actions_take_over(0, 0);
    if (self)
        gl_handler_prepare_thread(self);
}

/* Under the lock. Returns once /proc is open, since the program may be about to lose it. */
static bool start(void)
{
    if (collector.running || collector.retired)
        return collector.running;
    prepare_caller();
    collector.leaving = false;
    collector.requests = NULL;
    collector.running = gl_services_begin(collector_main, NULL);
    if (collector.running)
        submit(arrive, NULL);
    else
        collector.requests = CLOSED;
    return collector.running;
}

GL_NOINLINE static void run_on_own_stack(struct gl_thread *self, void (*errand)(void *),
                                         void *argument)
{
    gl_poke(&self->sp, (uintptr_t)__builtin_frame_address(0));
    self->register_count = 0;
    gl_cpu_call_on_stack(argument, errand, collector.inline_stack + INLINE_STACK_BYTES);
}

/* Under the lock: the caller stands in for the thread that could not be started. */
GL_NOINLINE static bool run_inline(void (*errand)(void *), void *argument)
{
    struct gl_cycle *cycle = &collector.cycle;
    struct gl_thread *self = collector.retired ? NULL : gl_thread_self();
    if (self && !collector.inline_stack)
        collector.inline_stack = gl_own_alloc(INLINE_STACK_BYTES);
    if (!self || !collector.inline_stack)
        return false;
    __builtin_unwind_init(); /* puts the callers' registers on the stack */
    uint64_t mask = gl_signal_mask(SIG_SETMASK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    cycle->self = self;
    cycle->markers = cycle->markers_stopped = 1;
    collector.runner = gl_cpu_thread_pointer();
    run_on_own_stack(self, errand, argument);
    collector.runner = 0;
    cycle->self = NULL;
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
    return true;
}

const char *gl_between_cycles(void (*errand)(void *), void *argument)
{
    if (collector.runner == gl_cpu_thread_pointer()) {
        errand(argument);
        return NULL;
    }
    bool served = submit(errand, argument);
    if (!served && !gl_on_service_thread()) {
        gl_lock(&collector.lock);
        served = start() ? submit(errand, argument) : run_inline(errand, argument);
        gl_unlock(&collector.lock);
    }
    if (served)
        return NULL;
    return collector.retired ? collector.retired : "the collector's thread is not running";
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

struct inspection_order {
    gl_inspector *inspector;
    void *context;
    const char *failure;
};

static void run_inspection(void *argument)
{
    struct inspection_order *order = argument;
    struct gl_cycle *cycle = &collector.cycle;
    if (cycle->self || !cycle->marking.leader)
        order->failure = "the collector's thread cannot be started";
    else if (!(order->failure = gl_held_refresh()))
        order->failure = gl_inspect_in_clone(cycle, order->inspector, order->context);
    cycle->failures += order->failure != NULL;
}

const char *gl_inspect(gl_inspector *inspector, void *context)
{
    struct inspection_order order = {inspector, context, NULL};
    const char *failure = gl_between_cycles(run_inspection, &order);
    return failure ? failure : order.failure;
}

static void recheck_audit(void *heap)
{
    gl_heap_set_phase(heap, GL_HEAP_SWEEPING);
    gl_audit_recheck(heap);
    gl_heap_set_phase(heap, GL_HEAP_IDLE);
}

void gl_collector_close_audit(void)
{
    submit(recheck_audit, collector.cycle.heap);
}

/* ---- For the allocator ---- */

void gl_collector_heap_grew(size_t bytes)
{
    struct gl_cycle *cycle = &collector.cycle;
    if (!collector.running && gl_try_lock(&collector.lock)) {
        bool due = gl_heap_used_bytes(cycle->heap) > idle_threshold();
        gl_throttle.threshold = collector.retired ? GL_OFF : idle_threshold();
        if (!start() && due)
            run_inline(run_order, &(struct order){.trigger = growth_trigger()});
        gl_unlock(&collector.lock);
    }
    if (!collector.running || gl_heap_used_bytes(cycle->heap) <= gl_throttle.threshold)
        return;
    if (!gl_throttle.cycling && !atomic_exchange(&collector.cycle_wanted, true))
        ring();
    gl_throttle_wait(cycle->heap, bytes, cycle->options->pause_ns / 2);
}

bool gl_collector_make_room(void)
{
    struct gl_cycle *cycle = &collector.cycle;
    if (collector.retired || collector.runner == gl_cpu_thread_pointer())
        return false;
    uint64_t start_ns = gl_now_ns();
    if (collector.futile_cycles >= MOST_FUTILE_CYCLES && start_ns < collector.rest_until_ns)
        return false;
    bool collected = !collect(GL_TRIGGER_NO_MEMORY);
    /* A program that keeps asking in vain gets a tenth of the time for cycles. */
    bool futile = !collected || cycle->record.reclaimed_bytes < cycle->record.live_bytes / 16 + 1;
    collector.futile_cycles = futile ? collector.futile_cycles + 1 : 0;
    collector.rest_until_ns = start_ns + 10 * (gl_now_ns() - start_ns);
    gl_defer_stops();
    gl_heap_trim(cycle->heap);
    gl_allow_stops();
    gl_stats_delay(GL_DELAY_MEMORY, start_ns, gl_now_ns() - start_ns);
    return collected;
}

/* ---- Coming and going ---- */

static bool wanted_from_start(const struct gl_options *options)
{
    return options->control || options->limit_bytes == GL_LIMIT_CGROUP ||
           options->period_ns < GL_DEFAULT_PERIOD_NS;
}

static void wait_for_growth(void)
{
    const struct gl_options *options = collector.cycle.options;
    collector.requests = CLOSED;
    collector.last_cycle_ns = gl_now_ns();
    gl_throttle.cycling = false;
    gl_throttle.threshold = gl_min(idle_threshold(), gl_max(options->min_heap_bytes, TENDED_HEAP));
}

void gl_collector_init(const struct gl_collector_setup *setup)
{
    struct gl_cycle *cycle = &collector.cycle;
    collector.setup = *setup;
    cycle->heap = cycle->roots.heap = setup->heap;
    cycle->options = setup->options;
    cycle->observer = setup->observer;
    cycle->roots.own_data = setup->own_data;
    collector.limit = setup->options->limit_bytes;
    bool known = collector.limit < GL_LIMIT_CGROUP;
    gl_pacer_init(&cycle->pacer, setup->options, known ? collector.limit / 4 * 3 : GL_OFF);
    if (setup->options->verify)
        setup->heap->doubtful = gl_own_alloc(GL_DOUBTFUL_BYTES);
    wait_for_growth();
}

void gl_collector_start(void)
{
    gl_lock(&collector.lock);
    start();
    gl_unlock(&collector.lock);
}

void gl_collector_start_if_wanted(void)
{
    if (wanted_from_start(collector.cycle.options))
        gl_collector_start();
}

bool gl_collector_step_aside(void)
{
    gl_lock(&collector.lock);
    if (!collector.running)
        return false;
    collector.leaving = collector.cycle.interrupted = true;
    ring();
    gl_services_end();
    collector.cycle.interrupted = false;
    collector.running = false;
    collector.cycle_wanted = false;
    wait_for_growth();
    return true;
}

void gl_collector_come_back(bool was_running)
{
    if (was_running)
        start();
    gl_unlock(&collector.lock);
}

/* Every thread passes through its handler once more, and takes back its own alternate stack. */
static void dismiss_threads(void *reason)
{
    struct gl_cycle *cycle = &collector.cycle;
    gl_mprotect_barrier.leave(false);
    collector.retired = reason;
    gl_threads.sealed = true;
    cycle->stop = (struct gl_stop){.wake_sleepers = true};
    if (!gl_cycle_stop(cycle, GL_PAUSE_RETRY))
        gl_cycle_release(cycle);
}

void gl_collector_retire(const char *reason, void (*last_words)(void))
{
    gl_collector_halt(reason);
    if (gl_actions_taken_over())
        gl_between_cycles(dismiss_threads, (void *)reason);
    gl_collector_step_aside();
    last_words();
    collector.retired = reason;
    gl_threads.sealed = true;
    gl_throttle.threshold = GL_OFF;
    gl_services_forbid();
    gl_actions_give_back();
    gl_collector_come_back(false);
}

void gl_collector_give_up(enum gl_barrier_kind kind)
{
    if (gl_bar_barrier(kind))
        gl_collector_come_back(gl_collector_step_aside());
}

bool gl_collector_retired(void)
{
    return collector.retired != NULL;
}

bool gl_collector_halt(const char *reason)
{
    const char *none = NULL;
    return atomic_compare_exchange_strong(&collector.cycle.halted, &none, reason);
}

bool gl_collector_halted(void)
{
    return collector.cycle.halted != NULL;
}

void gl_collector_asynchronous_io_begins(void)
{
    gl_held_asynchronous_io_begins();
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    gl_mprotect_suspend();
    gl_signal_mask(SIG_SETMASK, mask);
}

void gl_collector_after_fork(void)
{
    struct gl_cycle *cycle = &collector.cycle;
    gl_services_forget();
    gl_proc_forget();
    gl_forget_probes();
    gl_clone_after_fork();
    gl_world_after_fork();
    gl_mprotect_barrier.leave(true);
    gl_uffd_barrier.leave(true);
    /* The parent's collector may have been in the middle of changing any of these. */
    cycle->marking = (struct gl_marking){0};
    cycle->roots = (struct gl_roots){.heap = cycle->heap, .own_data = cycle->roots.own_data};
    cycle->barrier = NULL;
    cycle->self = NULL;
    cycle->marks_stick = false;
    cycle->interrupted = false;
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);
    collector.lock = (struct gl_lock){0};
    collector.running = collector.cycle_wanted = false;
    collector.runner = 0;
    gl_false_verdicts = gl_suspects = gl_bad_frees = 0;
    gl_throttle.waiters = 0;
    wait_for_growth();
    /* Many children only exec, so the thread waits for the heap to grow a little. */
    size_t used = gl_heap_used_bytes(cycle->heap);
    gl_throttle.threshold =
        wanted_from_start(cycle->options) ? 0 : gl_max(gl_throttle.threshold, used + GL_MIB);
}

struct gl_gauges gl_gauges(void)
{
    const struct gl_cycle *cycle = &collector.cycle;
    return (struct gl_gauges){
        .heap_bytes = gl_heap_used_bytes(cycle->heap),
        .mapped_bytes = gl_heap_footprint(cycle->heap),
        .goal_bytes = cycle->pacer.goal,
        .limit_bytes = collector.limit < GL_LIMIT_CGROUP ? collector.limit : GL_OFF,
        .collector_cpu_ns = gl_services_cpu_ns() + gl_clones_cpu_ns(),
        .false_verdicts = gl_false_verdicts,
        .suspects = gl_suspects,
        .bad_frees = gl_bad_frees,
        .halted = cycle->halted,
    };
}
