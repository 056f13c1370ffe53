/* glibc_heap.h - reads the heap of glibc's malloc, from 2.17 on, without symbols.
 *
 * Each structure is found by its form: the arenas (glibc_arenas.c), the memory that they manage and
 * the chunks there (glibc_chunks.c), and the lists of chunks that look allocated although they are
 * free (glibc_caches.c). */
#ifndef TOOLS_OUTSIDE_GLIBC_HEAP_H
#define TOOLS_OUTSIDE_GLIBC_HEAP_H

#include "tools/outside/heap_layout.h"

bool glibc_heap_read(struct heap_layout *layout, struct target *target, struct problem *problem);

/* ---- For those files ---- */

/* A chunk starts with the size of the one before, if that is free, and then has its own size and
 * flags. The block follows, and overlaps the first word of the next chunk. */
enum { CHUNK_HEADER = 16, SMALLEST_CHUNK = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, NOT_MAIN_ARENA = 4, CHUNK_FLAGS = 7 };
enum { FAST_BINS = 10 };

struct arena_state {
    uintptr_t address, top;
};

/* Chunks in a row. */
struct stretch {
    struct gl_range range; /* with what comes before the first chunk */
    uintptr_t first_chunk;
    uintptr_t top; /* the arena's, if it lies here; or 0 */
    enum { IN_MAIN_ARENA, IN_OTHER_ARENA, MAPPED_CHUNK } kind;
};

struct glibc {
    struct target *target;
    struct heap_layout *layout;
    const struct loaded_module *module;
    struct problem *problem;

    size_t top_offset, arena_size;   /* these depend on the version */
    LIST(struct arena_state) arenas; /* the main one first */
    LIST(struct stretch) stretches;
    uint64_t main_bytes;  /* the main arena's system_mem */
    bool scattered;       /* the main arena has had to use mmap */
    uintptr_t start_word; /* where malloc's parameters have sbrk_base, or 0 */

    size_t flaws, flaws_allowed;
};

bool glibc_find_arenas(struct glibc *glibc);
bool glibc_find_stretches(struct glibc *glibc);
bool glibc_walk_chunks(struct glibc *glibc);
bool glibc_read_caches(struct glibc *glibc);

/* Both describe damage at `address`. The second fails only if no thread's being inside malloc can
 * explain it. */
bool glibc_damaged(struct glibc *glibc, const char *what, uintptr_t address);
bool glibc_flawed(struct glibc *glibc, const char *what, uintptr_t address);

#endif
