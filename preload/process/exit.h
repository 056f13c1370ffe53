/* exit.h - the files that are written when the process ends. */
#ifndef GL_EXIT_H
#define GL_EXIT_H

/* Has them written on SIGTERM and SIGINT too, if any is asked for. */
void gl_watch_deaths(void);

/* Once for each process. `signal` is the one that ends it, or 0. */
void gl_before_exit(int signal);

/* The `stats` and `events` files, as they stand. */
void gl_write_stats(void);

/* Keeps an audit's figures on disk, since a false verdict may end in a crash. */
void gl_after_cycle(void);

#endif
