/* exit.h - the last work of a process: its final figures and its dump.
 *
 * Signals  gl_before_exit may run in a handler. If that interrupted gleaner, only the figures are
 *          written, without waiting for the collector.
 * Fork     Each process writes files of its own. A child of vfork writes none. */
#ifndef GL_EXIT_H
#define GL_EXIT_H

/* Has the files written on SIGTERM and SIGINT too, if any is asked for. */
void gl_watch_deaths(void);

/* Once for each process. `signal` is the one that ends it, or 0. */
void gl_before_exit(int signal);

/* The process goes on after all, and has to do that again. */
void gl_cancel_exit(void);

#endif
