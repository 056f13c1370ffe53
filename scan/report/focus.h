/* focus.h - which size classes have every allocation sampled, because leaks there lack a stack.
 *
 * A rare leak among frequent allocations of its size shows only if all of them are recorded. That
 * costs time, so a class is given a budget of allocations and then returns to sparse sampling.
 *
 * Locking  One thread at a time reviews; any thread may spend. A zeroed focus has no dense class.
 */
#ifndef GL_FOCUS_H
#define GL_FOCUS_H

#include "scan/os/lock.h"
#include "scan/report/groups.h"

enum { GL_FOCUS_BUDGET = 1 << 24, GL_FOCUS_SMALL_BUDGET = 1 << 20 };

/* Leaked blocks of each small class, reclaimed and parked ones included. */
struct gl_headcount {
    uint64_t with_stack[GL_CLASS_LARGE], without_stack[GL_CLASS_LARGE];
};

struct gl_focus {
    _Atomic int32_t budget[GL_CLASS_LARGE];
    struct gl_headcount last;
    /* Cycles that nobody asked for come often: after each success they wait twice as long. */
    uint8_t rest[GL_CLASS_LARGE], next_rest[GL_CLASS_LARGE];
};

/* Adds groups that were counted with `sampled` set, and not estimated yet. */
void gl_headcount_add(struct gl_headcount *census, const struct gl_groups *leaks);

void gl_focus_review(struct gl_focus *focus, const struct gl_headcount *census, bool requested);

/* For reachable memory that grows without a stack. */
void gl_focus_glance(struct gl_focus *focus, size_t slot_size);

GL_INLINE bool gl_focus_is_dense(const struct gl_focus *focus, unsigned class)
{
    return gl_peek(&focus->budget[class]) > 0;
}

GL_INLINE void gl_focus_spend(struct gl_focus *focus, unsigned class, int32_t allocations)
{
    focus->budget[class] -= allocations;
}

#endif
