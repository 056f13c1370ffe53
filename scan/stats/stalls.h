/* stalls.h - the longest time for which pauses and delays followed each other back to back.
 *
 * A client of the program waits for all of such a run, however short each part is. The delays of
 * all threads count as if one had borne them. A zeroed struct has seen nothing. */
#ifndef GL_STALLS_H
#define GL_STALLS_H

#include "scan/stats/json_writer.h"
#include "scan/stats/stats.h"

/* The program gets no useful work done in a short break. A long one, in which it fills the blocks
 * that it waited for, is passed over while all breaks are a small part of the stall. */
#define GL_SHORT_BREAK_NS (100 * GL_US)
#define GL_LONG_BREAK_NS GL_MS
enum { GL_STALL_PER_BREAK = 4 };

enum gl_stall_part {
    GL_STALL_STOP,
    GL_STALL_ROOTS,
    GL_STALL_RESCAN,
    GL_STALL_BARRIER, /* the rest of a cycle's pause */
    GL_STALL_EVICTION,
    GL_STALL_REPORT,
    GL_STALL_DELAYS, /* from here on, by enum gl_delay_kind */
    GL_STALL_PARTS = GL_STALL_DELAYS + GL_DELAY_KINDS,
};

struct gl_stall {
    uint64_t start_ns, end_ns, breaks_ns;
    uint64_t part_ns[GL_STALL_PARTS]; /* Delays may overlap pauses and each other. */
};

struct gl_stall gl_stall_of_pause(const struct gl_pause_record *pause);
struct gl_stall gl_stall_of_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns);

static inline uint64_t gl_stall_length_ns(const struct gl_stall *stall)
{
    return stall->end_ns - stall->start_ns;
}

/* An event is known only once it ends, so a long one may join several runs that seemed over. */
enum { GL_OPEN_STALLS = 16 };

struct gl_stall_runs {
    struct gl_stall open[GL_OPEN_STALLS];
    struct gl_stall longest;
};

/* Events arrive roughly in the order of their ends. Returns whether `longest` changed. */
bool gl_stall_runs_add(struct gl_stall_runs *runs, struct gl_stall event);

/* Its start counts from `origin_ns`, and its parts add up to its length at most. */
void gl_stall_put_json(struct gl_json *json, const char *key, const struct gl_stall *stall,
                       uint64_t origin_ns);

#endif
