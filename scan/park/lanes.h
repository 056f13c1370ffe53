/* lanes.h - keeping call sites apart, in size classes where live blocks pin leaked ones in memory.
 *
 * A segregated class takes each slot from the lane of its call site: spans that other sites leave
 * alone. The site is a hash of the first return addresses on the stack, found without unwinding. A
 * stale one among them only spreads a site over more lanes. After Novark, Berger and Zorn, "Plug:
 * automatically tolerating memory leaks in C and C++ applications" (2008).
 *
 * Locking  None. What the allocator reads here may be half changed, which only picks another lane.
 */
#ifndef GL_LANES_H
#define GL_LANES_H

#include "scan/heap/heap.h"
#include "scan/os/own.h"

/* For the allocator: the lane, never 0, of the callers above `frame`. `stack_end` is where the
 * stack is known to be readable up to, or 0. */
unsigned gl_lane_of(unsigned class, uintptr_t frame, uintptr_t stack_end);

/* The rest is for the collector. */

/* Segregates every class for good, so that a touched page tells whose blocks are in use. */
void gl_lanes_segregate_all(struct gl_heap *heap);

/* Takes the bounds of the program's code from a vector of gl_mapping. */
void gl_lanes_learn_code(const struct gl_vector *mappings, struct gl_range own_image);

/* In a sweep: `bytes` were just condemned in the span, which is `pinned` by a reachable block. */
void gl_lanes_count(const struct gl_heap *heap, const struct gl_span *span, size_t bytes,
                    bool pinned);

/* After the sweep: segregates the classes that need it, and stops where it does not help. */
void gl_lanes_review(struct gl_heap *heap);

#endif
