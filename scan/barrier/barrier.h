/* barrier.h - learning which pages the program has written, behind one interface.
 *
 * A page is armed when a write to it will be noticed. A harvest reports the dirty pages, and may
 * arm them again. A lapse is when a barrier has to disarm everything in mid-cycle.
 *
 * Ownership  Only the thread that runs the cycle calls these.
 * Fork       The child calls `leave`, and starts with nothing armed.
 *
 * Invariant
 *   barrier.clean  A page is clean only if it has been armed without a break since a harvest last
 *                  reported it. All others are dirty: new ones, and all of them after a lapse. The
 *                  caller scans what a harvest reports after the harvest, never before. */
#ifndef GL_BARRIER_H
#define GL_BARRIER_H

#include "scan/heap/heap.h"
#include "scan/options/options.h"

/* Less is quicker to scan in the pause than to track. */
#define GL_SMALLEST_TRACKED_ROOT (64 * GL_KIB)

struct gl_barrier {
    enum gl_barrier_kind kind;

    /* Returns NULL, or a static string that says why the barrier cannot serve. A stop of the world
     * must follow, with a call of `stopped` inside it; the same after a lapse. */
    const char *(*begin)(struct gl_heap *heap);
    void (*stopped)(void);
    bool (*lapsed)(void);

    /* Visits the dirty pages, and with `rearm` makes them clean first, as far as it can. Evicted
     * pages are left alone: a write there is missed, and at worst has a block parked. */
    void (*harvest_heap)(bool rearm, gl_range_visitor *visit, void *context);

    /* The same for part of a private anonymous mapping, leaving out pages that were never touched.
     * Returns false if the caller has to treat all of it as dirty. */
    bool (*harvest_root)(struct gl_range part, struct gl_range mapping, bool rearm,
                         gl_range_visitor *visit, void *context);

    /* Whether any mapping has changed since the last call. NULL if the barrier cannot tell. */
    bool (*mappings_changed)(void);

    /* Whether pages that look read-only in the list of mappings may be its doing. */
    bool (*alters_protection)(void);

    /* Disarms the roots, and the heap unless `keep_heap`. */
    void (*end)(bool keep_heap);

    /* Lets go of everything before the collector's thread leaves; or, `forked`, just forgets. */
    void (*leave)(bool forked);
};

extern const struct gl_barrier gl_mprotect_barrier, gl_uffd_barrier;

/* Both barriers report the heap through this. A test build reports nothing, to show that the tests
 * would notice a barrier that misses writes. */
GL_INLINE void gl_barrier_report(void *context, gl_range_visitor *visit, struct gl_range dirty)
{
#ifdef GL_TEST_BLIND_BARRIER
    dirty.end = dirty.start;
#endif
    if (dirty.start < dirty.end)
        visit(context, dirty);
}

#endif
