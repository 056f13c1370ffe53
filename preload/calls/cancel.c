/* cancel.c - pthread_cancel.
 *
 * glibc may decide on cancellation by where the signal finds the thread, so its handler has to be
 * entered through ours, which undoes the gate. But glibc installs it only in the first
 * pthread_cancel, which also sends the signal. So a spare thread makes the first call. */
#include "preload/host.h"
#include "scan/os/permits.h"
#include "scan/world/actions.h"
#include "scan/world/threads.h"

#include <execinfo.h>
#include <pthread.h>

enum { CANCEL_SIGNAL = GL_FIRST_QUEUED_SIGNAL };

GL_NEXT(pthread_cancel);
GL_NEXT(pthread_join);
GL_NEXT(pthread_sigmask);

static void *cancel_in_vain(void *unused)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    gl_next(pthread_cancel)(pthread_self());
    return unused;
}

static bool take_handler_over(void)
{
    int saved_errno = errno, state;
    pthread_t spare;
    sigset_t all, mask;
    /* Loads the unwinder here, since the caller may hold the loader's lock, which that takes. */
    void *frame;
    backtrace(&frame, 1);
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    gl_next(pthread_sigmask)(SIG_SETMASK, &all, &mask); /* for the spare thread to inherit */
    int error = pthread_create(&spare, NULL, cancel_in_vain, NULL);
    gl_next(pthread_sigmask)(SIG_SETMASK, &mask, NULL);
    if (!error) {
        gl_next(pthread_join)(spare, NULL);
        gl_actions_adopt(GL_SIGNAL_BIT(CANCEL_SIGNAL));
    }
    pthread_setcancelstate(state, NULL);
    errno = saved_errno;
    return !error;
}

/* Without a spare thread, the signal may have met the gate. It has ended any call that the kernel
 * does not restart, and a second one does no harm to the others. */
static void signal_again(struct gl_thread *target)
{
    uint32_t asleep = GL_ASLEEP; /* it may be unwinding instead, so stops must not trust that */
    atomic_compare_exchange_strong(&target->state, &asleep, GL_IN_CALL);
    gl_actions_adopt(GL_SIGNAL_BIT(CANCEL_SIGNAL));
    const struct gl_call *call = &target->gates[target->current_gate].call;
    if (target->state >= GL_IN_CALL && !call->interrupted && !call->moved)
        gl_sys(SYS_tgkill, gl_threads.pid, target->tid, CANCEL_SIGNAL);
}

/* Before glibc 2.34, gnulib and libgcc take a weak reference to this name for a sign of libpthread.
 * Such a reference has no version, and does not bind to these. */
__asm__(".symver gl_cancel, pthread_cancel@GLIBC_2.2.5\n"
        ".symver gl_cancel, pthread_cancel@GLIBC_2.34");

GL_EXPORT int gl_cancel(pthread_t handle)
{
    bool ready = handle == pthread_self() || !gl_actions_taken_over() ||
                 gl_actions_handler_of(CANCEL_SIGNAL) ||
                 (gl_permits_call(SYS_clone) && take_handler_over());
    int error = gl_next(pthread_cancel)(handle);
    if (ready)
        return error;
    GL_FOR_THREADS(thread)
    {
        if (thread->tid > 0 && !thread->exiting && thread->control_block == handle)
            signal_again(thread);
    }
    return error;
}
