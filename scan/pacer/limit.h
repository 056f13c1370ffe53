/* limit.h - the control group's limits, and from one on the process's memory to one on the heap. */
#ifndef GL_LIMIT_H
#define GL_LIMIT_H

#include "scan/heap/heap.h"

/* The lowest memory limit of the process's control group and its ancestors, in version 1 or 2, or
 * GL_OFF. `root` stands before every path: "" outside tests. Opens files (see gl_read_file). */
uint64_t gl_cgroup_limit(const char *root);

/* Likewise the lowest quota of CPU time, in cores, rounded up. */
uint64_t gl_cgroup_cores(const char *root);

/* The machine's memory, or the control group's if that is less; 0 if unknown. */
uint64_t gl_memory_at_hand(void);

/* What `limit` leaves for blocks, given the rest of the resident memory and the heap's slack. */
size_t gl_heap_share_of(uint64_t limit, const struct gl_heap *heap, unsigned slack_percent);

#endif
