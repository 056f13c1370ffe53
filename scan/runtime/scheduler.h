/* scheduler.h - the collector's work, on whichever thread does it: cycles, the limit, idle pages.
 */
#ifndef GL_SCHEDULER_H
#define GL_SCHEDULER_H

#include "scan/cycle/cycle.h"
#include "scan/runtime/collector.h"

extern struct gl_duty {
    struct gl_collector_setup setup;
    struct gl_cycle cycle;
    _Atomic uintptr_t runner; /* the thread pointer of whoever does the work */
    _Atomic bool cycle_wanted;
    _Atomic bool gave_way; /* the last cycle was interrupted */
    const char *_Atomic retired;
    uint64_t limit;   /* of the whole process */
    uint64_t filters; /* on the collector's threads, as far as they were tried */
    bool told_of_limit;
    uint64_t last_cycle_ns;
    size_t last_handed_bytes, last_used_bytes;
} gl_duty;

/* Returns NULL, or a static string that says why the cycle was abandoned. */
const char *gl_duty_run_cycle(enum gl_trigger trigger);

/* Returns NULL, or halts and returns why the seccomp filters allow no cycle. */
const char *gl_duty_heed_filters(void);

/* These have the shape of tasks. The first runs the cycle that the heap's size asks for. */
void gl_duty_run_due_cycle(void *unused);
void gl_duty_recall(void *unused);
void gl_duty_look_for_uses(void *unused);
void gl_duty_open_store(void *unused);

/* The size of the heap at which the next cycle is due. */
size_t gl_duty_threshold(void);
void gl_duty_wait_for_trigger(void);
void gl_duty_watch_for_fall(size_t used_bytes);

void gl_duty_follow_limit(void);
void gl_duty_count_markers(struct gl_cycle *cycle);

/* Between cycles: returns idle pages and runs the periodic cycle. Returns how long to sleep. */
uint64_t gl_duty_tend(uint64_t *aged_ns);

#endif
