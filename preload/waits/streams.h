/* streams.h - makes stdio's reads and writes waiters too (blocking.h).
 *
 * They reach the kernel by no exported name. But glibc exports the table through which its streams
 * call them, and the functions in it. Where either is not as expected, nothing changes. */
#ifndef GL_STREAMS_H
#define GL_STREAMS_H

/* From the constructor. */
void gl_wrap_stdio(void);

#endif
