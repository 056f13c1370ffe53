/* collector.h - the collector's life, as preload/ steers it: when its thread starts, and how it
 * makes way for the program. */
#ifndef GL_COLLECTOR_H
#define GL_COLLECTOR_H

#include "scan/pacer/throttle.h"
#include "scan/park/evidence.h"
#include "scan/runtime/requests.h"

struct gl_collector_setup {
    struct gl_heap *heap;
    const struct gl_options *options;
    struct gl_range own_data;
    const struct gl_sweep_observer *observer;
    const char *store; /* the directory, as an absolute path that stays */
    gl_use_observer *used;
    /* These run on the collector's thread. */
    void (*arrived)(void), (*leaving)(void), (*cycled)(void);
};

/* Starts no thread. */
void gl_collector_init(const struct gl_collector_setup *setup);

/* False in a signal handler that interrupted gleaner, which must call none of the following. */
bool gl_collector_can_wait(void);

/* Unless noted, the rest is for program threads that do not defer stops. */

/* Starts the thread, if it can. */
void gl_collector_start(void);

/* The same, if the options ask for one from start-up. */
void gl_collector_start_if_wanted(void);

void gl_collector_heap_grew(size_t bytes);

/* After the caller has taken `bytes` from the heap: starts a cycle, or stalls, as due. */
GL_INLINE void gl_collector_pace(const struct gl_heap *heap, size_t bytes)
{
    size_t used = gl_heap_used_bytes(heap);
    if (GL_UNLIKELY(used < gl_throttle_trough()))
        gl_throttle_fall_to(used);
    if (GL_UNLIKELY(used > gl_throttle_threshold()))
        gl_collector_heap_grew(bytes);
}

/* From either of the first two until coming back, no cycle runs and no barrier is up. Stepping
 * aside ends the collector's threads. Standing by keeps the proxy and the thread that has /proc
 * open, unless they are ended later. */
bool gl_collector_step_aside(void);
bool gl_collector_stand_by(void);
void gl_collector_end_threads(void);
void gl_collector_come_back(bool was_running);

/* Before the program forbids itself calls that cycles need: leaves a plain allocator behind. */
void gl_collector_retire(const char *reason, void (*last_words)(void));

/* Before the program uses a barrier's mechanism for itself. */
void gl_collector_give_up(enum gl_barrier_kind kind);

/* From anywhere: nothing more is reclaimed. Returns whether this was the first reason. */
bool gl_collector_halt(const char *reason);
bool gl_collector_halted(void);

/* In a forked child, once the heap's locks are free. */
void gl_collector_after_fork(void);

#endif
