/* timed.h - the start time of a call whose remaining timeout the kernel does not keep.
 *
 * A wrapper notes it, so that a call which a stop interrupts can go on for the right time. */
#ifndef GL_TIMED_H
#define GL_TIMED_H

#include "scan/os/lock.h"

extern __thread uint64_t gl_timed_call_start_ns; /* 0 when unknown */

/* Whether the program ever set SO_RCVTIMEO or SO_SNDTIMEO. */
extern _Atomic bool gl_socket_timeouts_used;

GL_INLINE void gl_timed_call_begins(void)
{
    gl_timed_call_start_ns = gl_now_ns();
}

GL_INLINE void gl_socket_call_begins(int fd)
{
    if (GL_UNLIKELY(gl_peek(&gl_socket_timeouts_used)) && fd >= 0)
        gl_timed_call_begins();
}

GL_INLINE void gl_timed_call_ends(void)
{
    gl_timed_call_start_ns = 0;
}

#endif
