/* store.h - the unnamed file that evicted pages are mapped from.
 *
 * A page's offset is its place in the heap, so that neighbours become one mapping in whatever order
 * they are evicted.
 *
 * Ownership  The thread that runs the cycle; the descriptor is in that thread's table.
 * Invariant
 *   store.once  No offset of a file is written twice, and none is punched: a forked child may map
 *               it. Pages that are evicted again go to a new file, and the kernel frees an old one
 *               with its last mapping.
 *
 * Functions that return a string return NULL, or a static one that says what stands in the way. */
#ifndef GL_STORE_H
#define GL_STORE_H

#include "scan/heap/chunks.h"

struct gl_store {
    const char *directory;
    uint64_t limit_bytes;
    bool may_be_memory; /* for an audit, which is not out to save any */
    struct gl_chunks *chunks;

    struct gl_store_file *_Atomic current; /* NULL while none is open */
    int fd;
    size_t file_size;
    _Atomic size_t bytes; /* in the files that are open or mapped */
};

/* Whether a store in `directory` would work, and how much it could take. Leaves nothing behind. */
const char *gl_store_probe(const char *directory, uint64_t *room_bytes);

/* Opens a new file. The current one stays if that fails. */
const char *gl_store_open(struct gl_store *store);
void gl_store_close(struct gl_store *store);

/* In a forked child, which lacks the descriptor. */
void gl_store_forget(struct gl_store *store);

/* Makes sure that `bytes` more may be written, for pages below `end`. */
const char *gl_store_admit(struct gl_store *store, uintptr_t end, size_t bytes);

/* The caller keeps GL_CHUNKS_STORED (store.once). What is not written reads as zeroes. */
const char *gl_store_write(struct gl_store *store, struct gl_range pages, const void *contents);

/* Waits until the `bytes` that were written are on the disk, and drops them from memory. */
const char *gl_store_flush(struct gl_store *store, size_t bytes);

/* Replaces `pages` with what was flushed. After a failure they may be unmapped. */
bool gl_store_map(const struct gl_store *store, struct gl_range pages);

/* A span holds the file that it is mapped from. */
void gl_store_hold(struct gl_store *store, struct gl_span *span);
void gl_store_release(struct gl_store *store, struct gl_span *span);

#endif
