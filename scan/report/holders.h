/* holders.h - reachable blocks by stack, and the paths from the roots that hold them.
 *
 * The search is breadth-first, so paths are shortest. It starts from globals alone, then from what
 * the kernel holds, and only then from stacks, registers and mappings: a thread that happens to be
 * working on a cache is not what keeps it.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_HOLDERS_H
#define GL_HOLDERS_H

#include "scan/heap/heap.h"
#include "scan/report/groups.h"
#include "scan/roots/root_label.h"

typedef void gl_root_source(void *source, gl_root_visitor *visit, void *context);

struct gl_holders {
    const struct gl_heap *heap;
    struct gl_groups *sites;
    struct gl_reached *reached; /* in the order of the search */
    size_t reached_count, capacity, scanning;
    struct gl_vector roots, origins;
    size_t step_budget;
    bool failed;
};

struct gl_path {
    struct gl_root root;
    uintptr_t at; /* as for gl_root_visitor */
    size_t step_count;
    struct gl_raw_step steps[GL_PATH_STEPS_MAX - 1]; /* between the root and the block */
};

/* Counts each GL_MARKED block into `sites`, and overwrites its mark. `holders` must be zeroed.
 * Fails without memory. */
bool gl_holders_find(struct gl_holders *holders, const struct gl_heap *heap, gl_root_source *roots,
                     void *source, struct gl_groups *sites);

/* The path to one of a site's blocks: from the root that holds most of them, if one does. */
void gl_holders_path(struct gl_holders *holders, const struct gl_group *site, struct gl_path *path);

#endif
