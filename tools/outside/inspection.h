/* inspection.h - one report on a target: its heap is read (glibc_heap.h, gleaner_heap.h) and
 * reduced to a graph (pointers.h), which the library's own analysis turns into a raw stream. */
#ifndef TOOLS_OUTSIDE_INSPECTION_H
#define TOOLS_OUTSIDE_INSPECTION_H

#include "tools/outside/outside.h"
#include "tools/outside/pointers.h"

/* Zero it, and then leave it in place. */
struct inspection {
    struct target *target;
    const struct outside_request *request;
    struct heap_layout layout;
    struct gl_shapes shapes;
    struct packed_graph graph;
    struct root_words roots;
};

/* The steps, in order. Without request->contents, the last reads only the target's modules. */
bool inspection_find_blocks(struct inspection *inspection, struct problem *problem);
bool inspection_find_pointers(struct inspection *inspection, struct problem *problem);
bool inspection_write(struct inspection *inspection, int fd, struct problem *problem);

#endif
