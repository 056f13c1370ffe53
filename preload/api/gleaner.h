/* gleaner.h - for programs that want to talk to the collector when it is there.
 *
 * Nothing needs linking: without libgleaner.so preloaded, both functions return GLEANER_ABSENT.
 * Any thread may call them, but no signal handler. */
#ifndef GLEANER_H
#define GLEANER_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    GLEANER_OK = 0,
    GLEANER_ABSENT = -1,
    GLEANER_FAILED = -2 /* the cycle was abandoned */
};

/* Later versions add fields at the end only. */
struct gleaner_figures {
    uint64_t cycles, abandoned_cycles;
    uint64_t heap_bytes; /* allocated now, with what threads have cached */
    uint64_t live_bytes; /* reachable in the last cycle */
    uint64_t reclaimed_bytes, reclaimed_blocks;
    uint64_t pauses, pause_total_ns, pause_max_ns;
};

#ifndef GLEANER_LIBRARY

/* Fills a function pointer, which ISO C lets no cast do. */
static inline void gleaner_look_up(const char *name, void *function)
{
    void *address = dlsym(NULL, name); /* RTLD_DEFAULT, which needs _GNU_SOURCE */
    if (!address)
        dlerror();
    memcpy(function, &address, sizeof address);
}

/* Runs a whole cycle, and waits for it. */
static inline int gleaner_collect(void)
{
    int (*collect)(void);
    gleaner_look_up("gleaner_collect", &collect);
    return collect ? collect() : GLEANER_ABSENT;
}

/* Figures that the library does not have are zero. */
static inline int gleaner_stats(struct gleaner_figures *figures)
{
    int (*stats)(struct gleaner_figures *, size_t);
    gleaner_look_up("gleaner_stats", &stats);
    memset(figures, 0, sizeof *figures);
    return stats ? stats(figures, sizeof *figures) : GLEANER_ABSENT;
}

#endif
#endif
