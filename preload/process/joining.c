/* joining.c - libc's functions that release a thread, for the ledger of those that nobody has. */
#include "preload/linker/next.h"
#include "preload/resources/ended_threads.h"

#include <pthread.h>

/* New in glibc 2.31. */
int pthread_clockjoin_np(pthread_t handle, void **result,
                         clockid_t clock, /* NOLINT(*-redundant-*) */
                         const struct timespec *deadline);

static int released(pthread_t handle, int error)
{
    if (!error)
        gl_thread_released(handle);
    return error;
}

GL_NEXT(pthread_join);
GL_NEXT(pthread_tryjoin_np);
GL_NEXT(pthread_timedjoin_np);
GL_NEXT(pthread_clockjoin_np);
GL_NEXT(pthread_detach);

GL_EXPORT int pthread_join(pthread_t handle, void **result)
{
    return released(handle, gl_next(pthread_join)(handle, result));
}

GL_EXPORT int pthread_tryjoin_np(pthread_t handle, void **result)
{
    return released(handle, gl_next(pthread_tryjoin_np)(handle, result));
}

GL_EXPORT int pthread_timedjoin_np(pthread_t handle, void **result, const struct timespec *deadline)
{
    return released(handle, gl_next(pthread_timedjoin_np)(handle, result, deadline));
}

GL_EXPORT int pthread_clockjoin_np(pthread_t handle, void **result, clockid_t clock,
                                   const struct timespec *deadline)
{
    return released(handle, gl_next(pthread_clockjoin_np)(handle, result, clock, deadline));
}

GL_EXPORT int pthread_detach(pthread_t handle)
{
    return released(handle, gl_next(pthread_detach)(handle));
}
