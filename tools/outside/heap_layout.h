/* heap_layout.h - what a reader of some allocator's heap (glibc_heap.h, gleaner_heap.h) finds out
 * about a target's memory. */
#ifndef TOOLS_OUTSIDE_HEAP_LAYOUT_H
#define TOOLS_OUTSIDE_HEAP_LAYOUT_H

#include "scan/report/groups.h"
#include "scan/report/stacks.h"
#include "tools/outside/cells.h"

/* Memory that is not an ordinary root. */
struct zone {
    struct gl_range range;
    pid_t thread; /* whose stack it is; 0 for memory that is no root at all */
};

/* A block that a thread is working on inside the allocator. */
struct block_in_hand {
    uint32_t id;
    pid_t thread;
};

struct heap_layout {
    struct cells *cells;
    LIST(struct zone) zones;
    LIST(uintptr_t) control_blocks; /* of threads, also of those that have ended */
    LIST(struct block_in_hand) in_hand;
    struct gl_range allocator_state; /* in a module; pointers to it say nothing about a block */
    bool unsettled; /* it is, or may be, wrong only because a thread was inside the allocator */

    /* Only under gleaner. */
    struct gl_stacks *stacks; /* or NULL */
    bool sampled;
    struct gl_groups parked;
};

/* Visits the written memory outside the zones, with a NULL `zone`, and that of stacks. */
typedef void root_range_visitor(void *context, struct gl_range range, const struct mapping *mapping,
                                const struct zone *zone);
void heap_layout_each_root(struct heap_layout *layout, struct target *target,
                           root_range_visitor *visit, void *context);

void heap_layout_free(struct heap_layout *layout);

#endif
