/* peek.h - reading a call's arguments before the kernel has vouched for them. Async-signal-safe. */
#ifndef GL_HELD_PEEK_H
#define GL_HELD_PEEK_H

#include "scan/roots/held/ledger.h"

/* Whether both ends of the range can be read. Costs a short system call for each. */
bool gl_is_readable(uintptr_t start, size_t size);

/* Returns false, where the kernel would fail with EFAULT. For up to a page. */
bool gl_try_read(void *to, uintptr_t from, size_t size);

/* Holds the buffers that an array of iovecs names: the kernel copies the array. */
void gl_hold_iovecs(struct gl_ledger *ledger, struct gl_channel *channel, uintptr_t array,
                    size_t count);

#endif
