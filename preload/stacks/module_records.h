/* module_records.h - a record of each ELF module that a stack or a root has touched, kept after
 * unloading.
 *
 * Locking  Callers hold the lock, or run in a clone. Nothing here takes a lock of the loader's. */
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

/* Whether any loaded module does, recorded or not. Needs no lock. */
bool gl_module_covers(uintptr_t address);

/* If `block` was a module's link map, retires the module and returns its addresses. */
struct gl_range gl_modules_block_freed(uintptr_t block);

/* Needs no lock, since records are only added. */
void gl_modules_write(struct gl_writer *writer);

#endif
