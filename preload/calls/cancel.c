/* cancel.c - pthread_cancel.
 *
 * glibc may decide on cancellation by where the signal finds the thread, so its handler has to be
 * entered through ours, which undoes the gate. But glibc installs it only in the first
 * pthread_cancel, which also sends the signal. So a spare thread makes the first call. */
#include "preload/host.h"
#include "scan/world/actions.h"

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

static void take_handler_over(void)
{
    int saved_errno = errno, state;
    pthread_t spare;
    sigset_t all, mask;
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
}

/* Before glibc 2.34, gnulib and libgcc take a weak reference to this name for a sign of libpthread.
 * Such a reference has no version, and does not bind to these. */
__asm__(".symver gl_cancel, pthread_cancel@GLIBC_2.2.5\n"
        ".symver gl_cancel, pthread_cancel@GLIBC_2.34");

GL_EXPORT int gl_cancel(pthread_t thread)
{
    if (thread != pthread_self() && gl_actions_taken_over() &&
        !gl_actions_handler_of(CANCEL_SIGNAL))
        take_handler_over();
    return gl_next(pthread_cancel)(thread);
}
