/* hash_table.h - a hash table in the collector's own memory, for items that begin with their key.
 *
 * Locking  The owner's. Adding and sweeping move the items. */
#ifndef GL_HASH_TABLE_H
#define GL_HASH_TABLE_H

#include "scan/os/hash.h"

struct gl_key {
    uint64_t first; /* never 0 */
    uint64_t second;
};

/* Empty when all but `item_size` is zero. */
struct gl_table {
    size_t item_size;
    size_t count, capacity;
    char *items;
};

void *gl_table_find(const struct gl_table *table, struct gl_key key);

/* Finds the item or adds a zeroed one. Returns NULL when memory runs out. */
void *gl_table_add(struct gl_table *table, struct gl_key key);

/* Returns the next item, or NULL. *cursor starts at 0. */
void *gl_table_next(const struct gl_table *table, size_t *cursor);

/* Asks `keep` once about each item, removes the others, and shrinks a sparse table. */
void gl_table_sweep(struct gl_table *table, bool (*keep)(void *item, void *context), void *context);

void gl_table_free(struct gl_table *table);

#endif
