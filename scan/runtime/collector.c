#include "scan/runtime/collector.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/os/guard.h"
#include "scan/os/log.h"
#include "scan/os/permits.h"
#include "scan/os/privileges.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/park/evidence.h"
#include "scan/park/lanes.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/handler.h"
#include "scan/threads/safepoint.h"

/* From this size on, a heap is worth a thread that returns its idle pages. */
#define TENDED_HEAP (8 * GL_MIB)
#define INLINE_STACK_BYTES (256 * GL_KIB)

struct request {
    struct request *next;
    void (*task)(void *);
    void *argument;
    _Atomic uint32_t done;
};

#define CLOSED ((struct request *)1)

enum posture { GONE, WORKING, STANDING_BY };

static struct {
    struct gl_lock lock;
    _Atomic bool running, leaving;
    _Atomic uint32_t wakeups, posture;
    struct request *_Atomic requests; /* CLOSED while nobody would serve them */
    char *inline_stack;
} collector;

static __thread volatile unsigned locking; /* raised before the lock is taken, for handlers */

static void lock(void)
{
    locking++;
    gl_lock(&collector.lock, GL_RANK_COLLECTOR);
}

static bool try_lock(void)
{
    locking++;
    bool locked = gl_try_lock(&collector.lock, GL_RANK_COLLECTOR);
    locking -= !locked;
    return locked;
}

static void unlock(void)
{
    gl_unlock(&collector.lock);
    locking--;
}

bool gl_collector_can_wait(void)
{
    return !locking && !gl_local.deferrals;
}

static void ring(void)
{
    collector.wakeups++;
    gl_futex_wake_all(&collector.wakeups);
}

static void set_posture(enum posture posture)
{
    collector.posture = posture;
    gl_futex_wake_all(&collector.posture);
}

static void wait_while(enum posture posture)
{
    while (collector.posture == posture)
        gl_futex_wait(&collector.posture, posture, GL_FOREVER);
}

/* ---- The thread ---- */

static bool serve_requests(struct request *replacement)
{
    struct request *request = atomic_exchange(&collector.requests, replacement), *next;
    bool any = request != NULL;
    for (; request; request = next) {
        next = request->next;
        request->task(request->argument);
        request->done = 1;
        gl_futex_wake_all(&request->done);
    }
    return any;
}

/* Where uses are to be traced to their stacks. */
static bool segregates_all(const struct gl_options *options)
{
    return options->mode == GL_MODE_AUDIT ||
           (options->mode == GL_MODE_PARK && options->stacks == GL_STACKS_ALL);
}

static void arrive(void)
{
    gl_proc_open();
    gl_duty.filters = gl_proc_filter_count();
    struct gl_roots *roots = &gl_duty.cycle.roots;
    if (segregates_all(gl_duty.cycle.options) && !gl_maps_read(&roots->mappings, false))
        gl_lanes_learn_code(&roots->mappings, roots->own_data);
    gl_throttle_report_fall(&gl_duty.cycle.pacer);
    gl_duty_follow_limit();
    gl_duty_wait_for_trigger();
    if (gl_duty.setup.arrived)
        gl_duty.setup.arrived();
}

static void work(void)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_duty.runner = gl_cpu_thread_pointer();
    gl_guard_open();
    gl_duty_count_markers(cycle);
    if (!cycle->marking.leader)
        gl_marking_init(&cycle->marking, cycle->heap);
    arrive();
    uint64_t aged_ns = gl_now_ns();
    for (uint32_t wakeups; wakeups = collector.wakeups, !collector.leaving;) {
        if (serve_requests(NULL))
            continue;
        uint64_t rest_ns = 0;
        if (gl_duty.cycle_wanted)
            gl_duty_run_due_cycle(NULL);
        else
            rest_ns = gl_duty_tend(&aged_ns);
        gl_guard_close();
        if (rest_ns)
            gl_futex_wait(&collector.wakeups, wakeups, rest_ns);
        gl_guard_open();
    }
    cycle->interrupted = false;
    serve_requests(CLOSED);
    if (gl_duty.setup.leaving)
        gl_duty.setup.leaving();
    gl_cycle_leave(cycle);
    gl_guard_close();
    gl_duty.runner = 0;
}

static void collector_main(void *unused)
{
    (void)unused;
    while (collector.posture == WORKING) {
        work();
        set_posture(STANDING_BY);
        wait_while(STANDING_BY);
    }
    gl_store_close(&gl_duty.cycle.parking.store);
    gl_proc_close();
}

/* ---- Requests ---- */

static bool submit(void (*task)(void *), void *argument)
{
    struct request request = {.next = collector.requests, .task = task, .argument = argument};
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

/* A child of vfork shares this memory, but the threads that it starts end with its exec. */
static bool may_work_here(void)
{
    if (gl_duty.retired || gl_sys(SYS_getpid) != gl_threads.pid)
        return false;
    gl_permits_review();
    return !gl_duty_heed_filters();
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Under the lock. Returns once /proc is open, since the program may be about to lose it. */
static bool start(void)
{
    if (collector.running || !may_work_here())
        return collector.running;
    prepare_caller();
    collector.leaving = false;
    collector.requests = NULL;
    bool exists = collector.posture == STANDING_BY;
    if (exists)
        gl_services_start_proxy();
    set_posture(WORKING);
    collector.running = exists || gl_services_begin(collector_main, NULL);
    if (collector.running) {
        submit(do_nothing, NULL);
    } else {
        collector.requests = CLOSED;
        collector.posture = GONE;
    }
    return collector.running;
}

GL_NOINLINE static void run_on_own_stack(struct gl_thread *self, void (*task)(void *),
                                         void *argument)
{
    gl_thread_capture_frame(self, (uintptr_t)__builtin_frame_address(0));
    gl_cpu_call_on_stack(argument, task, collector.inline_stack + INLINE_STACK_BYTES);
}

/* Under the lock: the caller stands in for the thread that could not be started. */
GL_NOINLINE static bool run_inline(void (*task)(void *), void *argument)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    struct gl_thread *self = may_work_here() ? gl_thread_self() : NULL;
    if (self && !collector.inline_stack)
        collector.inline_stack = gl_own_alloc(INLINE_STACK_BYTES);
    if (!self || !collector.inline_stack)
        return false;
    __builtin_unwind_init(); /* puts the callers' registers on the stack */
    uint64_t mask = gl_signal_mask(SIG_SETMASK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    cycle->self = self;
    cycle->markers = cycle->markers_stopped = 1;
    gl_duty.runner = gl_cpu_thread_pointer();
    run_on_own_stack(self, task, argument);
    gl_duty.runner = 0;
    cycle->self = NULL;
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
    return true;
}

const char *gl_between_cycles(void (*task)(void *), void *argument)
{
    if (gl_duty.runner == gl_cpu_thread_pointer()) {
        task(argument);
        return NULL;
    }
    bool served = submit(task, argument);
    if (!served && !gl_on_service_thread()) {
        lock();
        served = start() ? submit(task, argument) : run_inline(task, argument);
        unlock();
    }
    if (served)
        return NULL;
    return gl_duty.retired ? gl_duty.retired : "the collector's thread is not running";
}

/* ---- For the allocator ---- */

static void start_or_stand_in(void)
{
    gl_throttle_report_fall(&gl_duty.cycle.pacer);
    bool due = gl_heap_used_bytes(gl_duty.cycle.heap) > gl_duty_threshold();
    gl_throttle.threshold = gl_duty.retired ? GL_OFF : gl_duty_threshold();
    if (!start() && due)
        run_inline(gl_duty_run_due_cycle, NULL);
}

void gl_collector_heap_grew(size_t bytes)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    if (!collector.running && try_lock()) {
        if (!collector.running) /* else the pacer is the thread's by now */
            start_or_stand_in();
        unlock();
    }
    if (!collector.running || gl_heap_used_bytes(cycle->heap) <= gl_throttle.threshold)
        return;
    if (!gl_throttle.cycling && !atomic_exchange(&gl_duty.cycle_wanted, true))
        ring();
    gl_throttle_stall(cycle->heap, bytes, cycle->options->pause_ns / 2);
}

/* ---- Coming and going ---- */

static bool wanted_from_start(const struct gl_options *options)
{
    return options->control || options->limit_bytes == GL_LIMIT_CGROUP ||
           options->mode == GL_MODE_AUDIT || options->period_ns < GL_DEFAULT_PERIOD_NS;
}

static void wait_for_growth(void)
{
    const struct gl_options *options = gl_duty.cycle.options;
    collector.requests = CLOSED;
    gl_duty.last_cycle_ns = gl_now_ns();
    gl_throttle.cycling = false;
    gl_throttle.threshold =
        gl_min(gl_duty_threshold(), gl_max(options->min_heap_bytes, TENDED_HEAP));
}

void gl_collector_init(const struct gl_collector_setup *setup)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_duty.setup = *setup;
    cycle->heap = cycle->roots.heap = setup->heap;
    cycle->options = setup->options;
    cycle->observer = setup->observer;
    cycle->roots.own_data = setup->own_data;
    gl_duty.limit = setup->options->limit_bytes;
    bool known = gl_duty.limit < GL_LIMIT_CGROUP;
    gl_pacer_init(&cycle->pacer, setup->options, known ? gl_duty.limit / 4 * 3 : GL_OFF);
    gl_cycle_init_parking(cycle, setup->store);
    gl_evidence.observer = setup->used;
    if (segregates_all(setup->options))
        gl_lanes_segregate_all(setup->heap);
    if (setup->options->verify)
        setup->heap->doubtful = gl_own_alloc(GL_DOUBTFUL_BYTES);
    wait_for_growth();
}

void gl_collector_start(void)
{
    lock();
    start();
    unlock();
}

void gl_collector_start_if_wanted(void)
{
    if (wanted_from_start(gl_duty.cycle.options))
        gl_collector_start();
}

bool gl_collector_stand_by(void)
{
    lock();
    if (!collector.running)
        return false;
    /* Every other cycle may finish, or a program that does this often would never be collected. */
    gl_duty.cycle.interrupted = !gl_duty.gave_way;
    collector.leaving = true;
    ring();
    wait_while(WORKING);
    gl_duty.cycle.interrupted = false;
    collector.running = false;
    gl_duty.cycle_wanted = false;
    wait_for_growth();
    return true;
}

void gl_collector_end_threads(void)
{
    if (collector.posture != STANDING_BY)
        return;
    set_posture(GONE);
    gl_services_end();
}

bool gl_collector_step_aside(void)
{
    bool was_running = gl_collector_stand_by();
    gl_collector_end_threads();
    return was_running;
}

void gl_collector_come_back(bool was_running)
{
    if (was_running)
        start();
    unlock();
}

/* Every thread passes through its handler once more, and takes back its own alternate stack. */
static void dismiss_threads(void *reason)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_mprotect_barrier.leave(false);
    gl_duty.retired = reason;
    gl_threads.sealed = true;
    cycle->stop = (struct gl_stop){.wake_sleepers = true};
    if (gl_cycle_stop(cycle, GL_PAUSE_RETRY))
        return;
    gl_cycle_release(cycle);
    gl_world_await_resumption(GL_SECOND); /* the filter may be theirs too, and forbid sigreturn */
}

void gl_collector_retire(const char *reason, void (*last_words)(void))
{
    gl_collector_halt(reason);
    gl_duty.cycle.heap->chunks.huge.forbidden = true;
    if (gl_actions_taken_over())
        gl_between_cycles(dismiss_threads, (void *)reason);
    gl_collector_step_aside();
    last_words();
    gl_duty.retired = reason;
    gl_threads.sealed = true;
    gl_throttle_switch_off();
    gl_log_silence();
    gl_services_forbid();
    gl_permits_end_trials();
    gl_lock_order_ignore(); /* it asks for thread ids */
    gl_actions_give_back();
    gl_collector_come_back(false);
}

void gl_collector_give_up(enum gl_barrier_kind kind)
{
    if (gl_bar_barrier(kind))
        gl_collector_come_back(gl_collector_stand_by());
}

void gl_collector_after_fork(void)
{
    struct gl_cycle *cycle = &gl_duty.cycle;
    gl_services_forget();
    gl_privileges_after_fork();
    gl_proc_forget();
    gl_forget_probes();
    gl_clone_after_fork();
    gl_world_after_fork();
    gl_mprotect_barrier.leave(true);
    gl_uffd_barrier.leave(true);
    /* The parent's collector may have been in the middle of changing any of these. */
    cycle->marking = (struct gl_marking){0};
    cycle->roots = (struct gl_roots){.heap = cycle->heap, .own_data = cycle->roots.own_data};
    gl_parking_after_fork(&cycle->parking);
    cycle->barrier = NULL;
    cycle->self = NULL;
    cycle->marks_stick = false;
    cycle->interrupted = false;
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);
    cycle->heap->chunks.huge.stop_is_near = false;
    collector.lock = (struct gl_lock){0};
    collector.running = gl_duty.cycle_wanted = false;
    collector.posture = GONE;
    gl_duty.runner = 0;
    gl_reclaimed_frees = gl_suspects = gl_bad_frees = 0;
    gl_throttle.waiters = 0;
    wait_for_growth();
    /* Many children only exec, so the thread waits for the heap to grow a little. */
    size_t used = gl_heap_used_bytes(cycle->heap);
    gl_throttle.threshold =
        wanted_from_start(cycle->options) ? 0 : gl_max(gl_throttle.threshold, used + GL_MIB);
    gl_throttle_report_fall(&cycle->pacer);
    gl_duty_watch_for_fall(used);
}
