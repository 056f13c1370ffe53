/* throttle.h - where allocating threads meet the pacer.
 *
 * Between cycles, a heap beyond the threshold starts one. During a cycle it makes allocating
 * threads wait, a slice at a time, which leaves their cores to the markers.
 *
 * A thread that finds the heap fallen lowers the threshold itself, since the program could refill
 * the heap before the collector's thread gets a core. If that races with the collector's setting
 * it, a cycle or a wait comes too early, once. */
#ifndef GL_THROTTLE_H
#define GL_THROTTLE_H

#include "scan/heap/heap.h"
#include "scan/pacer/pacer.h"

extern struct gl_throttle {
    _Atomic size_t threshold;
    _Atomic size_t trough; /* the least size seen, starting from the slope's floor */
    _Atomic size_t floor, threshold_at_floor, threshold_at_zero;
    _Atomic size_t ceiling; /* beyond it, threads wait longer, and even for the cycle to start */
    _Atomic bool cycling;
    _Atomic bool lenient; /* threads wait for at most half of the time */
    _Atomic uint32_t changes, waiters;
    _Atomic uint64_t since_ns, waited_ns; /* of this cycle; waits that overlap count once */
    _Atomic uint64_t waited_until_ns;
} gl_throttle;

void gl_throttle_begin_cycle(size_t threshold, bool lenient);
void gl_throttle_set(const struct gl_heap *heap, size_t threshold, size_t ceiling);
void gl_throttle_end_cycle(size_t threshold, size_t ceiling);
void gl_throttle_switch_off(void);

/* Forgets any fall, and looks out for the next. */
void gl_throttle_watch(struct gl_slope slope);

/* For a program thread that finds the heap below the trough. */
void gl_throttle_fall_to(size_t used_bytes);

/* Tells the pacer of a fall, if there was one. */
void gl_throttle_report_fall(struct gl_pacer *pacer);

/* For a program thread that has just taken `bytes` from the heap, and does not defer stops. */
void gl_throttle_stall(const struct gl_heap *heap, size_t bytes, uint64_t slice_ns);

#endif
