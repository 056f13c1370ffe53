/* gleaner_heap.h - reads the collector's own heap from a core.
 *
 * The structures are those of this build, so the core's library has to be of this build too. */
#ifndef TOOLS_OUTSIDE_GLEANER_HEAP_H
#define TOOLS_OUTSIDE_GLEANER_HEAP_H

#include "tools/outside/heap_layout.h"

bool gleaner_heap_read(struct heap_layout *layout, struct target *target,
                       const struct loaded_module *library, struct problem *problem);

#endif
