/* throttle.h - where allocating threads meet the pacer.
 *
 * Between cycles, a heap beyond the threshold starts one. During a cycle it puts allocating threads
 * into an allocation stall: they assist the markers, or sleep where there is nothing to mark. What
 * a thread owes grows with its request and with the heap's overshoot, and it goes on as soon as
 * marking has earned the room.
 *
 * The heap "falls" when the program frees most of it. A thread that finds that lowers the threshold
 * itself, since the program could refill the heap before the collector's thread gets a core. If
 * that races with the collector's setting it, a cycle or a stall comes too early, once. */
#ifndef GL_THROTTLE_H
#define GL_THROTTLE_H

#include "scan/heap/heap.h"
#include "scan/pacer/pacer.h"

/* ---- For allocating threads ---- */

/* Only throttle.c writes these. */
extern struct gl_throttle_bounds {
    _Atomic size_t threshold;
    _Atomic size_t trough; /* the least size seen, starting from the slope's floor */
} gl_throttle_bounds;

GL_INLINE size_t gl_throttle_threshold(void)
{
    return gl_throttle_bounds.threshold;
}

GL_INLINE size_t gl_throttle_trough(void)
{
    return gl_throttle_bounds.trough;
}

/* For a heap below the trough. */
void gl_throttle_fall_to(size_t used_bytes);

/* Does the collector's work until about the deadline. Returns false if there was none to be had. */
typedef bool gl_assist(uint64_t deadline_ns);

/* For a program thread that has just taken `bytes` from the heap, and does not defer stops. */
void gl_throttle_stall(const struct gl_heap *heap, size_t bytes, uint64_t slice_ns,
                       gl_assist *assist);

/* ---- For the collector ---- */

/* Beyond the `ceiling`, threads stall for longer, and even for a cycle to start. When `lenient`,
 * they stall for at most half of the time. */
void gl_throttle_begin_cycle(size_t threshold, bool lenient);
void gl_throttle_set(const struct gl_heap *heap, size_t threshold, size_t ceiling);
void gl_throttle_end_cycle(size_t threshold, size_t ceiling);

/* Until the next of those calls, the threshold rises by itself, up to the ceiling. */
void gl_throttle_meter(size_t threshold, size_t bytes_per_ms, size_t ceiling);

/* There is work for a thread that sleeps for want of it. */
void gl_throttle_offer_work(void);

/* While the collector has no thread: passing `threshold` starts one. */
void gl_throttle_idle(size_t threshold);
void gl_throttle_switch_off(void);

/* Forgets any fall, and looks out for the next. */
void gl_throttle_watch(struct gl_slope slope);
bool gl_throttle_is_watching(void);

/* Tells the pacer of a fall, if there was one. */
void gl_throttle_report_fall(struct gl_pacer *pacer);

bool gl_throttle_in_cycle(void);
size_t gl_throttle_ceiling(void);
unsigned gl_throttle_stalled_threads(void);

/* In this cycle. Stalls that overlap count once. */
uint64_t gl_throttle_stalled_ns(void);

/* In a forked child, which has none of the stalled threads. */
void gl_throttle_after_fork(void);

#endif
