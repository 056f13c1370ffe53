/* mappings.h - the stack that made each of the program's mappings. The contract is that of
 * tracking.h. A race with another thread may lose an entry, but never invents one.
 *
 * Fork  The child keeps the ledger, as it keeps the mappings. */
#ifndef GL_RESOURCE_MAPPINGS_H
#define GL_RESOURCE_MAPPINGS_H

#include "preload/resources/tracking.h"

struct gl_made_mapping {
    struct gl_range range;
    uint32_t stack;
    bool anonymous, shared;
    bool reached; /* for lost_mappings.c */
};

/* Round any system call. Both leave errno alone. */
void gl_mappings_before(long number, const long args[6]);
void gl_mappings_after(long number, const long args[6], long result);

/* In a clone: the entries, highest address first, as the kernel hands those out. */
const struct gl_vector *gl_made_mappings(void);

/* The position of the first entry that starts below `address`, or the count. */
size_t gl_made_mapping_below(uintptr_t address);

/* In a clone whose marks are as the marking left them: writes the mappings that no root, reachable
 * block or reachable mapping points into. Fails without memory. */
bool gl_lost_mappings_write(struct gl_writer *writer);

#endif
