/* cancel.c - pthread_cancel.
 *
 * glibc may decide on cancellation by where the signal finds the thread, so its handler has to be
 * entered through ours, which undoes the trampoline. But glibc installs it only in the first
 * pthread_cancel, which also sends the signal. So the target is suspended during that call, and
 * takes the signal only once the handler is ours. */
#include "preload/linker/next.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/sigactions.h"
#include "scan/threads/stop.h"

#include <execinfo.h>
#include <pthread.h>

enum { CANCEL_SIGNAL = GL_FIRST_QUEUED_SIGNAL };

GL_NEXT(pthread_cancel);
GL_NEXT(pthread_getcpuclockid);

/* The kernel names a thread's CPU clock after the thread. Returns 0 if that has ended. */
static int id_of(pthread_t handle)
{
    enum { KIND_BITS = 3 };
    clockid_t clock;
    return gl_next(pthread_getcpuclockid)(handle, &clock) == 0 ? ~clock >> KIND_BITS : 0;
}

static bool handler_is_ready(void)
{
    return !gl_actions_taken_over() || gl_threads_sealed() || gl_actions_handler_of(CANCEL_SIGNAL);
}

static struct gl_thread *thread_of(pthread_t handle)
{
    GL_FOR_THREADS(thread)
    {
        if (thread->tid > 0 && !thread->exiting && thread->control_block == handle)
            return thread;
    }
    return NULL;
}

static int cancel_suspended(pthread_t handle)
{
    /* A lock that holds its owner's pid, so that a forked child finds it free. A thread that waits
     * for it allows stops, since it may be the owner's target. */
    static _Atomic int locked_in_pid;
    for (gl_defer_stops(); atomic_exchange(&locked_in_pid, gl_threads_pid()) == gl_threads_pid();
         gl_defer_stops()) {
        gl_allow_stops();
        gl_sleep_ns(GL_MS);
    }
    struct gl_thread *target = handler_is_ready() ? NULL : thread_of(handle);
    if (target)
        gl_suspend_one(target);
    int error = gl_next(pthread_cancel)(handle);
    gl_actions_adopt(GL_SIGNAL_BIT(CANCEL_SIGNAL));
    gl_release_one();
    locked_in_pid = 0;
    gl_allow_stops();
    return error;
}

/* Before glibc 2.34, gnulib and libgcc take a weak reference to this name for a sign of libpthread.
 * Such a reference has no version, and does not bind to these. */
__asm__(".symver gl_cancel, pthread_cancel@GLIBC_2.2.5\n"
        ".symver gl_cancel, pthread_cancel@GLIBC_2.34");

GL_EXPORT int gl_cancel(pthread_t handle)
{
    int tid = id_of(handle);
    if (tid > 0)
        gl_waiters_before_cancel(tid);
    if (handle == pthread_self() || handler_is_ready())
        return gl_next(pthread_cancel)(handle);
    int saved_errno = errno, state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    /* Loads the unwinder now, since the suspended target may hold the loader's lock. */
    void *frame;
    backtrace(&frame, 1);
    errno = saved_errno;
    int error = cancel_suspended(handle);
    pthread_setcancelstate(state, NULL);
    return error;
}
