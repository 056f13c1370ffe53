/* own.h - the collector's own memory, which is never a root.
 *
 * Locking  One lock, ranked last, and held across fork. Not for signal handlers. */
#ifndef GL_OWN_H
#define GL_OWN_H

#include "scan/os/area.h"

/* Zeroed and aligned to 64 bytes; to a page from 32 KiB on. Returns NULL when memory runs out.
 * Pages of a large allocation cost nothing until they are touched. */
void *gl_own_alloc(size_t size);

/* `size` is what was asked for. The memory stays mapped. NULL is ignored. */
void gl_own_free(void *memory, size_t size);

/* A growable array. A zeroed one is empty. */
struct gl_vector {
    void *items;
    size_t count, capacity; /* in items */
};

/* Appends an item and returns it, or NULL when memory runs out. Moves the earlier items. */
void *gl_vector_push(struct gl_vector *vector, size_t item_size);
void gl_vector_free(struct gl_vector *vector, size_t item_size);

const struct gl_area *gl_own_area(void);
void gl_own_lock(void);
void gl_own_unlock(void);

#endif
