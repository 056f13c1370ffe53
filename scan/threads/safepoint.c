#include "scan/threads/safepoint.h"

#include "scan/os/service.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/delivery.h"
#include "scan/threads/private.h"
#include "scan/threads/sigactions.h"

bool gl_defer_stops(void)
{
    if (gl_on_service_thread())
        return true;
    gl_thread_self();
    bool outermost = gl_local.deferrals++ == 0;
    atomic_signal_fence(memory_order_seq_cst);
    return outermost;
}

void gl_allow_stops(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (gl_on_service_thread() || --gl_local.deferrals || GL_LIKELY(!gl_local.postponed))
        return;
    if (gl_local.thread->kept_signal.si_signo) /* the handler of the stop signal delivers it */
        gl_signal_thread(gl_threads.pid, gl_local.thread->tid, &gl_self_stop);
    uint64_t stop = GL_SIGNAL_BIT(GL_STOP_SIGNAL);
    uint64_t postponed = __atomic_exchange_n(&gl_local.postponed, 0, __ATOMIC_RELAXED);
    if (postponed & stop)
        gl_signal_thread(gl_threads.pid, gl_local.thread->tid, &gl_self_stop);
    if (postponed & ~stop)
        gl_signal_mask(SIG_UNBLOCK, postponed & ~stop);
}

bool gl_stops_are_deferred(void)
{
    return gl_local.deferrals != 0;
}

/* ---- In the handler ---- */

/* Queueing a real-time signal again would change their order. So the thread keeps it, and blocks
 * the others. glibc's change of ids, which shares the stop signal, does no harm anywhere. */
static bool keep_signal(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context), stop = GL_SIGNAL_BIT(GL_STOP_SIGNAL);
    uint64_t queued = ~(GL_SIGNAL_BIT(GL_FIRST_QUEUED_SIGNAL) - 1) & ~stop;
    if (info->si_signo == GL_STOP_SIGNAL || *mask & stop || thread->kept_signal.si_signo)
        return false;
    thread->kept_signal = *info;
    thread->local->postponed |= queued & ~*mask;
    *mask |= queued;
    return true;
}

bool gl_safepoint_take_signal(struct gl_thread *thread, siginfo_t *info, ucontext_t *context)
{
    if (!thread->kept_signal.si_signo || gl_thread_defers_stops(thread))
        return false;
    gl_signal_mask(SIG_BLOCK, ~gl_actions_unhandled()); /* as if it had come by itself */
    *info = thread->kept_signal;
    thread->kept_signal.si_signo = 0;
    *gl_context_mask(context) &=
        ~__atomic_exchange_n(&thread->local->postponed, 0, __ATOMIC_RELAXED);
    return true;
}

/* A handler that ran inside the allocator could deadlock on its locks or longjmp out of them.
 * Nothing is postponed under a handler that runs there all the same, as for a fault: it may be
 * waiting for this very signal. */
bool gl_safepoint_postpone(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    if (!gl_thread_defers_stops(thread) ||
        thread->local->deferrals == thread->local->interrupted_deferrals ||
        gl_signal_is_fault(info) || GL_SIGNAL_BIT(info->si_signo) & GL_DISPATCH_SIGNALS)
        return false;
    if (info->si_signo >= GL_FIRST_QUEUED_SIGNAL)
        return keep_signal(thread, info, context);
    thread->local->postponed |= GL_SIGNAL_BIT(info->si_signo);
    gl_deliver_later(info, context);
    return true;
}
