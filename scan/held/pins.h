/* pins.h - buffers that the kernel fills through pinned pages, which no barrier notices.
 *
 * Locking  The caller holds the ledger's lock. */
#ifndef GL_HELD_PINS_H
#define GL_HELD_PINS_H

#include "scan/held/request_buffers.h"

/* Whether a read from `fd` bypasses the page cache, and so pins its buffer. */
bool gl_reads_directly(int fd);

/* The buffers may be written until `request` is released. */
void gl_pins_add(struct gl_ledger *ledger, struct gl_channel *request, struct gl_buffers buffers);

/* Visits the pages that may have been written since the last visit. */
void gl_pins_harvest(struct gl_ledger *ledger, gl_range_visitor *visit, void *context);

#endif
