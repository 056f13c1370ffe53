#include "scan/threads/dying.h"

#include "scan/os/signal.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/private.h"
#include "scan/threads/threads.h"

#define PATIENCE GL_SECOND

static _Atomic int dying_pid; /* not a flag, which a forked child would inherit */
static _Atomic uint32_t suspended;

void gl_dying_give_way(void)
{
    if (!dying_pid || dying_pid != gl_sys(SYS_getpid))
        return;
    gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    suspended++;
    for (;;)
        gl_sleep_ns(GL_SECOND);
}

static uint32_t signal_others(int self)
{
    static const siginfo_t info = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_TIMER};
    uint32_t count = 0;
    GL_FOR_THREADS(thread)
    {
        int tid = thread->tid;
        if (tid > 0 && tid != self && !thread->silent && !thread->exiting)
            count += gl_signal_thread(gl_threads.pid, tid, &info) == 0;
    }
    return count;
}

void gl_dying_suspend_others(int number)
{
    int pid = gl_threads.pid;
    /* The first process of a namespace may outlive the signal. */
    if (!gl_barrier_hooks_installed() || !(GL_SIGNAL_BIT(number) & GL_DISPATCH_SIGNALS) ||
        pid == 1 || pid != gl_sys(SYS_getpid))
        return;
    gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    if (atomic_exchange(&dying_pid, pid) == pid)
        gl_dying_give_way();
    /* A thread takes a fault that is on its way before it takes the stop signal. */
    uint32_t others = signal_others((int)gl_sys(SYS_gettid));
    uint64_t deadline_ns = gl_clock_ns(CLOCK_MONOTONIC) + PATIENCE;
    while (suspended < others && gl_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        gl_sleep_ns(100 * GL_US);
}
