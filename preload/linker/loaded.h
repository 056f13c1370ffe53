/* loaded.h - from an address to the module that the loader has there.
 *
 * Locking  None. dl_iterate_phdr would not do: the loader calls free under its lock. */
#ifndef GL_LOADED_H
#define GL_LOADED_H

#include <link.h>
#include <stdbool.h>

struct gl_loaded {
    const struct link_map *map;
    const Elf64_Phdr *segments;
    size_t segment_count;
    uintptr_t frame_table; /* .eh_frame_hdr, or 0 */
};

/* At start-up. */
void gl_loaded_init(void);

bool gl_loaded_at(uintptr_t address, struct gl_loaded *loaded);

#endif
