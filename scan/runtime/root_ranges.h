/* root_ranges.h - the roots as plain memory, for a search after addresses outside the heap. */
#ifndef GL_ROOT_RANGES_H
#define GL_ROOT_RANGES_H

#include "scan/os/sys.h"

/* For an inspector (inspection.h): visits the private roots, and wherever a thread's registers were
 * saved. Reading a range may fault. */
void gl_each_root_range(gl_range_visitor *visit, void *context);

#endif
