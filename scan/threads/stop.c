#include "scan/threads/stop.h"

#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/handler.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"

#include <errno.h>

/* How long to wait for an answer before asking whether the thread still exists. */
#define PROBE_INTERVAL (100 * GL_US)
#define RESEND_INTERVAL (20 * GL_MS)
#define SINGLE_PATIENCE (200 * GL_MS)

static struct {
    _Atomic uint32_t serial;               /* odd while a stop is in force */
    _Atomic uint32_t arrivals, departures; /* threads that have been suspended, and have resumed */
    uint32_t arrivals_before;              /* as the last stop began */
    _Atomic bool stopped;                  /* the stop in force has reached every thread */
    const struct gl_thread *_Atomic stopper; /* if the collector is a program thread */
    _Atomic bool collector_waits;
    bool queue_full;              /* RLIMIT_SIGPENDING refused a stop signal */
    _Atomic uint32_t singled_out; /* gl_suspend_one's thread id, negated once it waits; or 0 */
} world;

void gl_world_suspend(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t sp = *gl_context_sp(context);
    for (uint32_t serial; (serial = world.serial) % 2;) {
        GL_CHECK("lock.stopped", gl_may_be_suspended());
        if (gl_attention & GL_ATTEND_DISPATCH)
            gl_hook_uses_as_stack((struct gl_range){sp - GL_RED_ZONE, sp});
        thread->suspended_in = serial;
        world.arrivals++;
        if (world.collector_waits)
            gl_futex_wake(&world.arrivals, 1);
        /* Without a timeout, which would overwrite the kernel's record of an interrupted sleep. */
        while (world.serial == serial)
            gl_spin_then_wait(&world.serial, serial, GL_FOREVER);
        world.departures++;
    }
}

void gl_world_await_release(void)
{
    for (uint32_t serial; (serial = world.serial) % 2;)
        gl_spin_then_wait(&world.serial, serial, GL_FOREVER);
}

static void send_stop(struct gl_thread *thread)
{
    /* The kernel drops a pending SI_TIMER signal at execve; any other would kill the new image. */
    static const siginfo_t info = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_TIMER};
    thread->unanswered = true;
    long result = gl_signal_thread(gl_threads.pid, thread->tid, &info);
    if (result == -EAGAIN) {
        /* kill needs no room in the queue, and prefers the thread that it names. But two such
         * signals may merge into one, so they are sent again sooner. */
        world.queue_full = true;
        gl_sys(SYS_kill, thread->tid, GL_STOP_SIGNAL);
    }
}

static bool needs_stopping(const struct gl_stop *stop, const struct gl_thread *thread)
{
    return thread->tid > 0 && !thread->silent && thread != stop->self;
}

/* For a thread that does not answer. `thoroughly` reads /proc, which is slow. */
static bool is_gone_or_silent(struct gl_thread *thread, bool thoroughly)
{
    if (gl_thread_reap(thread))
        return true;
    if (thoroughly || (thread->tid == gl_threads.pid && thread->exiting))
        thread->silent = gl_thread_is_silent(thread);
    return thread->silent;
}

/* A thread that missed the last stop may miss this one too. It is asked first, so that the others
 * are not suspended in vain. */
static bool stragglers_answer(const struct gl_stop *stop)
{
    uint64_t deadline = gl_now_ns() + stop->patience_ns;
    GL_FOR_THREADS(thread)
    {
        if (needs_stopping(stop, thread) && thread->unanswered)
            send_stop(thread);
        while (needs_stopping(stop, thread) && thread->unanswered &&
               !is_gone_or_silent(thread, true)) {
            if (gl_now_ns() > deadline)
                return false;
            gl_sleep_ns(PROBE_INTERVAL);
        }
    }
    return true;
}

/* The call of a thread that may be left asleep, or NULL. Dispatch needs waiters woken, so that
 * their calls go on in the trampoline, with their buffers pinned. */
static const struct gl_request *sleeping_call(const struct gl_stop *stop,
                                              const struct gl_thread *thread)
{
    uint32_t state = stop->wake_sleepers ? GL_RUNNING : thread->state;
    if (state == GL_WAITING && !(gl_attention & GL_ATTEND_DISPATCH) && !gl_threads.shares_tls &&
        !thread->cancelled)
        return &thread->wait.request;
    return state == GL_ASLEEP ? &thread->trampolines[thread->current_trampoline].call.request
                              : NULL;
}

static bool is_settled(const struct gl_stop *stop, struct gl_thread *thread)
{
    uint32_t serial = gl_load_relaxed(&world.serial);
    if (thread->suspended_in == serial)
        thread->settled_in = thread->stirred_in = serial;
    if (thread->settled_in == serial)
        return true;
    const struct gl_request *call = sleeping_call(stop, thread);
    if (!call || (stop->moves && gl_call_reaches(call, stop->moves, stop->moves_context)))
        return false;
    thread->settled_in = serial; /* trampoline.check_in: if it wakes now, it waits */
    uint32_t naps = thread->naps;
    if (naps == thread->naps_at_stop)
        return true;
    thread->naps_at_stop = naps;
    thread->stirred_in = serial;
    if (call == &thread->wait.request)
        thread->register_count = 0; /* those are an earlier stop's; a waiter's are on its stack */
    return true;
}

static bool await(const struct gl_stop *stop, struct gl_thread *thread)
{
    uint64_t since = 0, probed = 0, sent = 0;
    for (;;) {
        uint32_t arrivals = world.arrivals;
        if (!needs_stopping(stop, thread) || is_settled(stop, thread))
            return true;
        uint64_t now = gl_now_ns();
        if (!since)
            since = probed = sent = now;
        if (now - stop->start_ns > stop->patience_ns)
            return false;
        if (now - probed >= PROBE_INTERVAL || thread->exiting) {
            probed = now;
            if (is_gone_or_silent(thread, now - since > GL_MS))
                return true;
        }
        /* glibc's first pthread_create replaces our handler with one that ignores us. */
        if (!thread->unanswered ||
            now - sent >= (world.queue_full ? PROBE_INTERVAL : RESEND_INTERVAL)) {
            if (thread->unanswered)
                gl_actions_adopt(GL_SIGNAL_BIT(GL_STOP_SIGNAL));
            if (is_settled(stop, thread))
                return true;
            sent = now;
            send_stop(thread);
        }
        world.collector_waits = true;
        gl_spin_then_wait(&world.arrivals, arrivals, PROBE_INTERVAL);
        world.collector_waits = false;
    }
}

static bool stop_known_threads(struct gl_stop *stop, bool *any_asleep)
{
    GL_FOR_THREADS(thread)
    {
        if (needs_stopping(stop, thread) && !is_settled(stop, thread) && !thread->unanswered)
            send_stop(thread);
    }
    GL_FOR_THREADS(thread)
    {
        if (!await(stop, thread))
            return false;
        *any_asleep |=
            needs_stopping(stop, thread) && thread->suspended_in != gl_load_relaxed(&world.serial);
    }
    return true;
}

/* Threads that are known to exist and to run none of the program's code. */
static unsigned count_settled(const struct gl_stop *stop)
{
    unsigned count = 0;
    GL_FOR_THREADS(thread)
    {
        if (thread->tid > 0 && thread->silent)
            count += !gl_thread_reap(thread);
        else if (thread->tid > 0)
            count += thread == stop->self || thread->settled_in == gl_load_relaxed(&world.serial);
    }
    return count;
}

static void unsettle_sleepers(struct gl_stop *stop)
{
    stop->wake_sleepers = true;
    GL_FOR_THREADS(thread)
    {
        thread->settled_in = 0;
    }
}

/* A thread from an inline clone may have its creator's TLS, and have made that one look asleep. */
static bool finds_shared_tls(void)
{
    GL_FOR_THREADS(unknown)
    {
        if (unknown->tid <= 0 || unknown->local || !unknown->control_block)
            continue;
        GL_FOR_THREADS(thread)
        {
            if (thread->tid > 0 && thread->local && !thread->exiting &&
                thread->control_block == unknown->control_block)
                gl_threads.shares_tls = true;
        }
    }
    return gl_threads.shares_tls;
}

static void reap_dead_sleepers(const struct gl_stop *stop)
{
    GL_FOR_THREADS(thread)
    {
        if (needs_stopping(stop, thread) && thread->suspended_in != gl_load_relaxed(&world.serial))
            is_gone_or_silent(thread, false);
    }
}

static const char *stop_all_threads(struct gl_stop *stop)
{
    for (;;) {
        bool any_asleep = false;
        if (!stop_known_threads(stop, &any_asleep))
            return "a thread did not stop in time";
        /* A handler that we did not wrap may be running over a thread that looks asleep, or, if its
         * signal is open, over one that is suspended. */
        uint64_t open = gl_actions_open_signals();
        if (open && gl_actions_adopt(open))
            return "a signal handler was installed during a stop";
        if (any_asleep &&
            (gl_actions_adopt(~open) || (!gl_threads.shares_tls && finds_shared_tls()))) {
            unsettle_sleepers(stop);
            continue;
        }
        if (stop->self)
            gl_proc_open();
        /* In this order, a thread that comes or goes meanwhile can only cause another round. */
        size_t services = gl_service_count(), existing = gl_proc_thread_count();
        if (!existing)
            return "the threads cannot be counted without /proc";
        stop->threads = count_settled(stop);
        if (stop->threads + gl_min(services, gl_service_count()) == existing)
            return NULL;
        if (gl_now_ns() - stop->start_ns > stop->patience_ns)
            return "a thread could not be found";
        if (!gl_threads_discover() && any_asleep)
            reap_dead_sleepers(stop);
    }
}

const char *gl_world_stop(struct gl_stop *stop)
{
    GL_CHECK("stop.single", world.serial % 2 == 0);
    gl_store_relaxed(&world.stopper, stop->self);
    world.queue_full = false;
    if (gl_actions_adopt(GL_ALL_SIGNALS))
        stop->wake_sleepers = true;
    if (!stragglers_answer(stop))
        return "a thread does not answer the stop signal";
    GL_FOR_THREADS(thread)
    {
        if (!stop->self && needs_stopping(stop, thread) && thread->state != GL_ASLEEP &&
            !sleeping_call(stop, thread))
            gl_thread_take_hint(thread);
    }
    stop->start_ns = gl_now_ns();
    world.arrivals_before = world.arrivals;
    world.serial++;
    gl_attention |= GL_ATTEND_STOP;
    const char *failure = stop_all_threads(stop);
    stop->stopped_ns = gl_now_ns();
    if (failure)
        gl_world_release();
    else
        gl_store_relaxed(&world.stopped, true);
    return failure;
}

bool gl_world_is_stopped(void)
{
    return gl_load_relaxed(&world.stopped);
}

uint32_t gl_world_announced_stop(void)
{
    uint32_t serial = world.serial;
    return serial % 2 && gl_attention & GL_ATTEND_STOP && world.serial == serial ? serial : 0;
}

bool gl_world_lets_run(const struct gl_thread *thread)
{
    return !world.stopped || thread == world.stopper || !gl_threads_in_own_process();
}

void gl_world_release(void)
{
    gl_store_relaxed(&world.stopped, false);
    gl_attention &= ~(uint32_t)GL_ATTEND_STOP;
    world.serial += world.serial % 2;
    gl_futex_wake_all(&world.serial);
}

bool gl_world_await_resumption(uint64_t patience_ns)
{
    if (world.arrivals == world.arrivals_before)
        return false;
    uint64_t deadline = gl_now_ns() + patience_ns;
    do /* at least once, for the way out of the handler */
        gl_sleep_ns(PROBE_INTERVAL / 4);
    while (world.departures != world.arrivals && gl_now_ns() < deadline);
    return true;
}

bool gl_world_suspended_last(const struct gl_thread *thread)
{
    return thread->suspended_in == world.serial - 1;
}

bool gl_world_found_stirred(const struct gl_thread *thread)
{
    return thread->tid > 0 && thread->stirred_in == ((world.serial - 1) | 1);
}

static void take_hint(void *thread)
{
    gl_thread_take_hint(thread);
}

void gl_suspend_one(struct gl_thread *thread)
{
    GL_CHECK("lock.stopped", gl_stops_are_deferred()); /* or a pause could wait for its target */
    int tid = thread->tid;
    if (thread->state == GL_WAITING && !thread->unanswered)
        return;
    if (thread->state == GL_RUNNING) /* it may be in an inline call, which has to be resumed */
        gl_with_private_descriptors(take_hint, thread);
    world.singled_out = (uint32_t)tid;
    send_stop(thread);
    uint64_t deadline = gl_now_ns() + SINGLE_PATIENCE;
    while (world.singled_out == (uint32_t)tid && thread->tid == tid && !thread->exiting &&
           gl_now_ns() < deadline)
        gl_futex_wait(&world.singled_out, (uint32_t)tid, GL_MS);
}

void gl_release_one(void)
{
    if (atomic_exchange(&world.singled_out, 0))
        gl_futex_wake_all(&world.singled_out);
}

void gl_suspend_if_singled_out(const struct gl_thread *thread)
{
    uint32_t wanted = (uint32_t)thread->tid, arrived = -wanted;
    if (gl_load_relaxed(&world.singled_out) != wanted ||
        !atomic_compare_exchange_strong(&world.singled_out, &wanted, arrived))
        return;
    gl_futex_wake_all(&world.singled_out);
    while (world.singled_out == arrived) /* without a timeout, as in gl_world_suspend */
        gl_futex_wait(&world.singled_out, arrived, GL_FOREVER);
}

void gl_world_after_fork(void)
{
    world.stopped = false;
    world.singled_out = 0;
    world.departures = world.arrivals;
    world.serial += world.serial % 2;
}
