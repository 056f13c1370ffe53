/* iovecs.h - walking an array of iovecs that the program supplied. Async-signal-safe. */
#ifndef GL_IOVECS_H
#define GL_IOVECS_H

#include "scan/os/safe_read.h"

/* Visits each buffer in order, empty ones too. Returns false if it had to stop at an iovec that
 * cannot be read. `reader` may be NULL. */
bool gl_iovecs_each(struct gl_reader *reader, uintptr_t iovecs, size_t count,
                    gl_range_visitor *visit, void *context);

#endif
