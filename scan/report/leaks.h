/* leaks.h - sorts unreachable blocks into direct leaks, cycles, and what hangs from those.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_LEAKS_H
#define GL_LEAKS_H

#include "scan/report/block_graph.h"

/* Counts each unmarked block into `leaks`, and overwrites its mark; adds up the others in `live`.
 * `uses` has a group for each stack whose blocks were seen in use: whatever a block from such a
 * stack reaches has one of them as its owner, even if a true leak holds it too.
 * Takes time in proportion to blocks and pointers, without recursion. Fails without memory. */
bool gl_leaks_find(const struct gl_block_graph *graph, const struct gl_groups *uses,
                   struct gl_groups *leaks, struct gl_amount *live);

/* The sum of the leaks that neither come from a stack in `uses` nor hang from one. */
struct gl_amount gl_leaks_unexcused(const struct gl_groups *leaks, const struct gl_groups *uses);

#endif
