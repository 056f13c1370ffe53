/* blame.h - which allocation stack a report names when a parked block is seen in use.
 *
 * Locking  None. It keeps no state. */
#ifndef GL_BLAME_H
#define GL_BLAME_H

#include "scan/heap/heap.h"
#include "scan/report/stacks.h"

/* The block's sample, or NULL if it has none, or if the evidence may be a touched page that the
 * block shares with one from another call site. */
const struct gl_sample *gl_sample_to_blame(const struct gl_heap *heap,
                                           const struct gl_stacks *stacks, struct gl_slot slot);

#endif
