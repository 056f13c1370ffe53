/* collector.h - the collector's thread: when it starts, what it does, and how it leaves.
 *
 * Locking  One lock guards starting and stopping. Program threads hold it without deferring stops,
 *          and the collector's threads never take it. */
#ifndef GL_COLLECTOR_H
#define GL_COLLECTOR_H

#include "scan/cycle/inspect.h"
#include "scan/pacer/throttle.h"

struct gl_collector_setup {
    struct gl_heap *heap;
    const struct gl_options *options;
    struct gl_range own_data;
    const struct gl_sweep_observer *observer;
    const char *store; /* the directory, as an absolute path that stays */
    void (*used)(struct gl_slot slot, bool named); /* see evidence.h */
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

/* After the caller has taken `bytes` from the heap: starts a cycle, or waits for one, as due. */
GL_INLINE void gl_collector_pace(const struct gl_heap *heap, size_t bytes)
{
    size_t used = gl_heap_used_bytes(heap);
    if (GL_UNLIKELY(used < gl_peek(&gl_throttle.trough)))
        gl_throttle_fall_to(used);
    if (GL_UNLIKELY(used > gl_peek(&gl_throttle.threshold)))
        gl_collector_heap_grew(bytes);
}

/* After a request for `bytes` has failed: runs a full cycle and returns free pages. Returns false
 * if there is no point in trying again. */
bool gl_collector_make_room(size_t bytes);

/* Before figures are written: looks at every parked block for a use. */
void gl_collector_look_for_uses(void);

/* Before the program loses access to the store's directory. */
void gl_collector_open_store(void);

/* From any program thread, before a call that remaps or advises `range`: brings what is evicted
 * there back into anonymous memory if it can, and keeps it there for the call. */
void gl_collector_recall(struct gl_range range);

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

extern _Atomic uint64_t gl_bad_frees, gl_reclaimed_frees;

/* In a forked child, once the heap's locks are free. */
void gl_collector_after_fork(void);

#endif
