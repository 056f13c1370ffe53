/* thread_stacks.h - where the threads' stacks are, and how much of each is in use. */
#ifndef GL_THREAD_STACKS_H
#define GL_THREAD_STACKS_H

#include "scan/roots/maps.h"

struct gl_thread_stack {
    struct gl_range range; /* with its guard */
    uintptr_t used_from;   /* 0 if any part may be in use */
    int tid;
};

struct gl_thread;

/* Its range is empty if it is not known. */
struct gl_thread_stack gl_stack_of(const struct gl_thread *thread,
                                   const struct gl_vector *mappings);

/* Replaces the contents of `stacks`: in address order, and none overlapping. It is exact with the
 * world stopped, and otherwise as of the last stop. Returns false when memory runs out. */
bool gl_stacks_list(struct gl_vector *stacks, const struct gl_vector *mappings);

#endif
