/* holders.h - reachable blocks by stack, and the paths from the roots that hold them.
 *
 * The search is breadth-first, so paths are shortest. It starts from globals alone, then from what
 * the kernel holds, and only then from stacks, registers and mappings: a thread that happens to be
 * working on a cache is not what keeps it.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_HOLDERS_H
#define GL_HOLDERS_H

#include "scan/report/block_graph.h"
#include "scan/roots/root_label.h"

typedef void gl_root_source(void *source, gl_root_visitor *visit, void *context);

enum { GL_ROOT_TIERS = 3 };

struct gl_holders {
    const struct gl_block_graph *graph;
    struct gl_groups *sites;
    struct gl_vector roots, origins;

    uint32_t *reached; /* ids; a block's position is its place in the order of the search */
    uint32_t reached_count, scanning;
    struct gl_range rooted[GL_ROOT_TIERS]; /* the positions that have no parent */
    /* Parents' positions never decrease, so two bits for each block hold them all: the bit at a
     * position plus its parent's is set. Every few positions the parent is also spelt out. */
    uint64_t *parent_bits;
    uint32_t *some_parents;

    /* What the blocks that wait to be scanned inherit, in runs. */
    struct gl_vector lineages;
    size_t next_lineage;
    uint32_t origin, holder; /* for those that are reached now */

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
bool gl_holders_find(struct gl_holders *holders, const struct gl_block_graph *graph,
                     gl_root_source *roots, void *source, struct gl_groups *sites);

/* The path to one of a site's blocks: from the root that holds most of them, if one does. */
void gl_holders_path(struct gl_holders *holders, const struct gl_group *site, struct gl_path *path);

#endif
