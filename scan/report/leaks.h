/* leaks.h - sorts unreachable blocks into direct leaks, cycles, and what hangs from those. */
#ifndef GL_LEAKS_H
#define GL_LEAKS_H

#include "scan/heap/heap.h"
#include "scan/report/groups.h"

/* Counts each unmarked block into `leaks`, and overwrites its mark; adds up the others in `live`.
 * Takes time in proportion to blocks and pointers, without recursion. Fails without memory. */
bool gl_leaks_find(const struct gl_heap *heap, struct gl_groups *leaks, struct gl_amount *live);

#endif
