/* start.h - setting the library up.
 *
 * That has two steps. The program may call us before any constructor has run, so each entry point
 * that needs the heap or the options calls gl_ensure_started first. Our constructor later does what
 * needs a working libc: it loads the unwinder, watches forks, and may start the collector's thread.
 *
 * Locking  None. The first call comes before a second thread can, since creating one allocates.
 * Fork     gl_ensure_started also repairs the child of a fork that ran no handlers (fork.h). */
#ifndef GL_START_H
#define GL_START_H

#include "preload/host/host.h"

/* False before start-up, and in a forked child until it has been repaired. */
extern bool *gl_started;
void gl_start_slowly(void);

/* Parses the options, and readies the heap and the collector, once. Leaves errno alone. */
GL_INLINE void gl_ensure_started(void)
{
    if (GL_UNLIKELY(!*gl_started))
        gl_start_slowly();
}

/* Before the program's signals are taken over: retires the collector, if an inherited seccomp
 * filter allows no stop. */
void gl_retire_if_filtered(void);

#endif
