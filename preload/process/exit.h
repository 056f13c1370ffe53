/* exit.h - the files that are written when the process ends. */
#ifndef GL_EXIT_H
#define GL_EXIT_H

/* Has them written on SIGTERM and SIGINT too, if any is asked for. */
void gl_watch_deaths(void);

/* Once for each process. `signal` is the one that ends it, or 0. */
void gl_before_exit(int signal);

#endif
