/* focus.h - which size classes have every allocation sampled, because leaks there lack a stack.
 *
 * A rare leak among frequent allocations of its size shows only if all of them are recorded. That
 * costs time, so such a class is "dense" for a budget of allocations, and then sparse again.
 *
 * Ownership  The caller's. A zeroed focus has no dense class.
 * Locking    One thread at a time reviews; any thread may spend. */
#ifndef GL_FOCUS_H
#define GL_FOCUS_H

#include "scan/os/lock.h"
#include "scan/report/groups.h"

enum { GL_FOCUS_BUDGET = 1 << 24, GL_FOCUS_SMALL_BUDGET = 1 << 20 };

/* Leaked blocks of each small class, reclaimed and parked ones included. */
struct gl_leak_counts {
    uint64_t with_stack[GL_CLASS_LARGE], without_stack[GL_CLASS_LARGE];
};

struct gl_focus {
    _Atomic int32_t budget[GL_CLASS_LARGE];
    struct gl_leak_counts last;
    /* How many unrequested reviews may not make a class dense again. Those come with every cycle,
     * so the number doubles each time that a class's leaks have been explained. */
    uint8_t rest[GL_CLASS_LARGE], next_rest[GL_CLASS_LARGE];
};

/* Adds groups that were counted with `sampled` set, and not estimated yet. */
void gl_leak_counts_add(struct gl_leak_counts *counts, const struct gl_groups *leaks);

/* Makes the classes dense whose leaks without a stack have grown since the last review.
 * `requested` is for a report, as against a sweep. */
void gl_focus_review(struct gl_focus *focus, const struct gl_leak_counts *counts, bool requested);

/* Gives a class the small budget: for reachable memory that grows without a stack. */
void gl_focus_glance(struct gl_focus *focus, size_t slot_size);

/* The next review's counts start from zero. */
void gl_focus_forget_counts(struct gl_focus *focus);

GL_INLINE bool gl_focus_is_dense(const struct gl_focus *focus, unsigned class)
{
    return gl_load_relaxed(&focus->budget[class]) > 0;
}

GL_INLINE void gl_focus_spend(struct gl_focus *focus, unsigned class, int32_t allocations)
{
    focus->budget[class] -= allocations;
}

#endif
