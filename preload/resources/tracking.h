/* tracking.h - what this folder's ledgers share. They hold the stacks that made the program's
 * mappings, threads and descriptors, and are empty unless stacks are being recorded.
 *
 * Locking  That of stack_table.h, so a clone finds the ledgers at rest.
 * Signals  A handler that interrupted gleaner changes no ledger, and neither does a child of vfork.
 */
#ifndef GL_TRACKING_H
#define GL_TRACKING_H

#include "preload/stacks/stack_table.h"
#include "scan/os/hash_table.h"
#include "scan/report/writer.h"

/* Whether the caller may change a ledger. If so it now defers stops, until gl_allow_stops. */
bool gl_tracking_begin(void);

/* Resources added up by stack. Start from GL_RESOURCE_SUMS. */
struct gl_resource_sum {
    struct gl_key key;
    struct gl_raw_resource raw;
};

#define GL_RESOURCE_SUMS ((struct gl_table){.item_size = sizeof(struct gl_resource_sum)})

/* Counts one. In a clone, `memory` is what it occupies; elsewhere that must be empty. Fails without
 * memory. */
bool gl_resource_count(struct gl_table *sums, enum gl_resource_kind kind, uint32_t stack,
                       struct gl_range memory);

/* Writes the sums and their stacks, and frees the table. */
void gl_resource_sums_write(struct gl_table *sums, struct gl_writer *writer);

#endif
