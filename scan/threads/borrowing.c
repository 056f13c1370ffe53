#include "scan/threads/borrowing.h"

#include "scan/os/guard.h"
#include "scan/threads/altstack.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/delivery.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"

/* Those that gl_safepoint_postpone lets through, or would block. */
static const int kept_numbers[GL_KEPT_FAULTS] = {SIGSEGV, SIGBUS, SIGSYS};

bool gl_borrowed_thread_keeps(struct gl_thread *thread, const siginfo_t *info)
{
    if (!thread->borrowed || gl_signal_is_fault(info))
        return false;
    for (size_t i = 0; i < GL_KEPT_FAULTS; i++) {
        if (kept_numbers[i] != info->si_signo)
            continue;
        if (!thread->kept_faults[i].si_signo) /* a second merges with the first, as in the kernel */
            thread->kept_faults[i] = *info;
        return true;
    }
    return false;
}

static void send_kept_faults(struct gl_thread *thread)
{
    for (size_t i = 0; i < GL_KEPT_FAULTS; i++) {
        if (!thread->kept_faults[i].si_signo)
            continue;
        siginfo_t info = thread->kept_faults[i];
        thread->kept_faults[i].si_signo = 0;
        gl_signal_thread(gl_threads.pid, thread->tid, &info);
    }
}

static bool survives_faults(struct gl_thread *thread)
{
    uint64_t blocked = gl_signal_mask(SIG_BLOCK, 0) | gl_hook_hidden_signals(thread);
    return gl_guard_has_handler() && !(blocked & GL_FAULT_SIGNALS) && !gl_threads.shares_tls;
}

/* Once a thread has left its alternate stack, the next signal would overwrite the frames there. */
static bool may_leave_stack(void)
{
    stack_t alternate = {0};
    return gl_sys(SYS_sigaltstack, NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK) &&
           !gl_altstack_is_hidden();
}

bool gl_thread_borrow(void (*task)(void *), void *argument)
{
    struct gl_thread *thread = gl_thread_self_if_known();
    if (!thread || gl_threads.sealed || !gl_threads_in_own_process())
        return false;
    if (!gl_defer_stops()) {
        gl_allow_stops();
        return false;
    }
    thread->borrowed = true;
    bool fit = survives_faults(thread) && may_leave_stack();
    if (fit)
        task(argument);
    thread->borrowed = false;
    gl_allow_stops();
    send_kept_faults(thread);
    return fit;
}
