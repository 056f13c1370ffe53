/* module_records.h - a record of each ELF module that a stack or a root has touched, kept after
 * unloading.
 *
 * Ownership  Records are only added.
 * Locking    The lock of stack_table.h, unless noted. Nothing here takes a lock of the loader's. */
#ifndef GL_MODULE_RECORDS_H
#define GL_MODULE_RECORDS_H

#include "scan/report/writer.h"

struct gl_module {
    struct gl_raw_module raw;
    uintptr_t frame_table; /* .eh_frame_hdr, or 0 */
    uintptr_t link_map;
    char *path;
};

/* The loaded module that covers `address`; NULL if there is none, or no room for its record. */
const struct gl_module *gl_module_at(uintptr_t address);

/* The same for a clone, which has one thread and needs no lock. */
const struct gl_module *gl_module_in_clone(uintptr_t address);

/* If `block` was a module's link map, retires the module and returns its addresses. */
struct gl_range gl_modules_block_freed(uintptr_t block);

/* Needs no lock. */
void gl_modules_write(struct gl_writer *writer);

#endif
