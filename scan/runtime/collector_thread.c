#include "scan/runtime/collector_thread.h"

#include "scan/os/guard.h"
#include "scan/os/permits.h"
#include "scan/os/proc.h"
#include "scan/os/proxy.h"
#include "scan/os/service.h"
#include "scan/runtime/assists.h"
#include "scan/runtime/housekeeping.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/handler.h"
#include "scan/threads/safepoint.h"

#define INLINE_STACK_BYTES (256 * GL_KIB)

struct request {
    struct request *next;
    void (*task)(void *);
    void *argument;
    _Atomic uint32_t done;
};

#define CLOSED ((struct request *)1)

/* A thread that stands by keeps its descriptors, and does nothing. */
enum state { GONE, WORKING, STANDING_BY };

static struct {
    struct gl_lock lock;
    _Atomic bool running, leaving;
    _Atomic uint32_t wakeups, state;
    struct request *_Atomic requests; /* CLOSED while nobody would serve them */
    _Atomic uintptr_t worker;         /* the thread pointer of whoever does the collector's work */
    char *inline_stack;
} collector = {.requests = CLOSED};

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
    return !locking && !gl_stops_are_deferred();
}

bool gl_collector_thread_is_caller(void)
{
    return collector.worker == gl_cpu_thread_pointer();
}

static void wake(void)
{
    collector.wakeups++;
    gl_futex_wake_all(&collector.wakeups);
}

static void set_state(enum state state)
{
    collector.state = state;
    gl_futex_wake_all(&collector.state);
}

static void wait_while(enum state state)
{
    while (collector.state == state)
        gl_futex_wait(&collector.state, state, GL_FOREVER);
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

static void work(void)
{
    const struct gl_collector_setup *setup = gl_scheduler_setup();
    collector.worker = gl_cpu_thread_pointer();
    gl_guard_open();
    gl_scheduler_resume();
    if (setup->arrived)
        setup->arrived();
    uint64_t kept_house_ns = gl_now_ns();
    for (uint32_t wakeups; wakeups = collector.wakeups, !collector.leaving;) {
        if (serve_requests(NULL))
            continue;
        uint64_t rest_ns = 0, now_ns = gl_now_ns();
        if (gl_scheduler_cycle_is_wanted()) {
            gl_scheduler_run_due_cycle(NULL);
        } else {
            if (now_ns - kept_house_ns >= GL_HOUSEKEEPING_INTERVAL) {
                kept_house_ns = now_ns;
                gl_keep_house();
            }
            rest_ns = gl_min(gl_scheduler_keep_period(), GL_HOUSEKEEPING_INTERVAL);
        }
        gl_guard_close();
        if (rest_ns)
            gl_futex_wait(&collector.wakeups, wakeups, rest_ns);
        gl_guard_open();
    }
    gl_scheduler_end_interruption(); /* the last requests may be for cycles */
    serve_requests(CLOSED);
    if (setup->leaving)
        setup->leaving();
    gl_cycle_leave(gl_scheduler_cycle());
    gl_guard_close();
    collector.worker = 0;
}

static void collector_main(void *unused)
{
    (void)unused;
    while (collector.state == WORKING) {
        work();
        set_state(STANDING_BY);
        wait_while(STANDING_BY);
    }
    gl_store_close(&gl_scheduler_cycle()->parking.store);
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
    wake();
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
    if (gl_collector_retired() || !gl_threads_in_own_process())
        return false;
    gl_permits_review();
    return !gl_scheduler_heed_filters();
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Under the lock. Returns once /proc is open, since the program may be about to lose it. */
static bool start(void)
{
    GL_CHECK_LOCKED(&collector.lock);
    if (collector.running || !may_work_here())
        return collector.running;
    prepare_caller();
    collector.leaving = false;
    collector.requests = NULL;
    bool exists = collector.state == STANDING_BY;
    if (exists)
        gl_proxy_start();
    set_state(WORKING);
    collector.running = exists || gl_services_begin(collector_main, NULL);
    if (collector.running) {
        submit(do_nothing, NULL);
    } else {
        collector.requests = CLOSED;
        collector.state = GONE;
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
    struct gl_cycle *cycle = gl_scheduler_cycle();
    struct gl_thread *self = may_work_here() ? gl_thread_self() : NULL;
    if (self && !collector.inline_stack)
        collector.inline_stack = gl_own_alloc(INLINE_STACK_BYTES);
    if (!self || !collector.inline_stack)
        return false;
    __builtin_unwind_init(); /* puts the callers' registers on the stack */
    uint64_t mask = gl_signal_mask(SIG_SETMASK, ~GL_FAULT_SIGNALS);
    gl_defer_stops();
    cycle->program_thread = self;
    cycle->markers = cycle->markers_stopped = 1;
    collector.worker = gl_cpu_thread_pointer();
    run_on_own_stack(self, task, argument);
    collector.worker = 0;
    cycle->program_thread = NULL;
    gl_allow_stops();
    gl_signal_mask(SIG_SETMASK, mask);
    return true;
}

const char *gl_between_cycles(void (*task)(void *), void *argument)
{
    if (gl_collector_thread_is_caller()) {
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
    return gl_collector_retired() ? gl_scheduler_retirement()
                                  : "the collector's thread is not running";
}

/* ---- For the allocator ---- */

static void start_or_stand_in(void)
{
    gl_throttle_report_fall(&gl_scheduler_cycle()->pacer);
    bool due = gl_heap_used_bytes(gl_scheduler_cycle()->heap) > gl_scheduler_threshold();
    gl_throttle_idle(gl_collector_retired() ? GL_OFF : gl_scheduler_threshold());
    if (!start() && due)
        run_inline(gl_scheduler_run_due_cycle, NULL);
}

void gl_collector_heap_grew(size_t bytes)
{
    struct gl_cycle *cycle = gl_scheduler_cycle();
    if (!collector.running && try_lock()) {
        if (!collector.running) /* else the pacer is the thread's by now */
            start_or_stand_in();
        unlock();
    }
    if (!collector.running || gl_heap_used_bytes(cycle->heap) <= gl_throttle_threshold())
        return;
    if (!gl_throttle_in_cycle() && gl_scheduler_want_cycle())
        wake();
    gl_throttle_stall(cycle->heap, bytes, cycle->options->pause_ns / 4, gl_assist_marking);
}

/* ---- Coming and going ---- */

void gl_collector_start(void)
{
    lock();
    start();
    unlock();
}

bool gl_collector_stand_by(void)
{
    lock();
    if (!collector.running)
        return false;
    gl_scheduler_interrupt();
    collector.leaving = true;
    wake();
    wait_while(WORKING);
    gl_scheduler_end_interruption();
    collector.running = false;
    gl_scheduler_rest();
    return true;
}

void gl_collector_end_threads(void)
{
    GL_CHECK_LOCKED(&collector.lock);
    if (collector.state != STANDING_BY)
        return;
    set_state(GONE);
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
    GL_CHECK_LOCKED(&collector.lock);
    if (was_running)
        start();
    unlock();
}

void gl_collector_thread_after_fork(void)
{
    collector.lock = (struct gl_lock){0};
    collector.running = false;
    collector.state = GONE;
    collector.requests = CLOSED;
    collector.worker = 0;
}
