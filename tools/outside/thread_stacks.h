/* thread_stacks.h - which parts of glibc's stacks are in use. The rest is full of stale pointers.
 */
#ifndef TOOLS_OUTSIDE_THREAD_STACKS_H
#define TOOLS_OUTSIDE_THREAD_STACKS_H

#include "tools/outside/heap_layout.h"

enum { CONTROL_BLOCK_BYTES = 2560 }; /* a bound on glibc's struct pthread */

/* Adds zones and control blocks. The zones of the allocator have to be there already. */
void thread_stacks_find(struct heap_layout *layout, struct target *target);

#endif
