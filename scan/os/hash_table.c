/* Open addressing with linear probing, at most three quarters full. */
#include "scan/os/hash_table.h"

#include "scan/os/own.h"

#include <string.h>

enum { MIN_CAPACITY = 16 };

static struct gl_key *item_at(const struct gl_table *table, size_t index)
{
    return (struct gl_key *)(table->items + (index & (table->capacity - 1)) * table->item_size);
}

/* The item with this key, or the vacancy where it belongs. */
static struct gl_key *probe(const struct gl_table *table, struct gl_key key)
{
    /* With the capacity in the hash, the order of one table makes no clusters in a smaller one. */
    for (size_t index = gl_hash_pair(key.first, key.second + table->capacity);; index++) {
        struct gl_key *item = item_at(table, index);
        if (!item->first || (item->first == key.first && item->second == key.second))
            return item;
    }
}

static bool resize(struct gl_table *table, size_t capacity)
{
    struct gl_table resized = *table;
    resized.capacity = capacity;
    resized.items = gl_own_alloc(capacity * table->item_size);
    if (!resized.items)
        return false;
    size_t cursor = 0;
    for (const struct gl_key *item; (item = gl_table_next(table, &cursor));)
        memcpy(probe(&resized, *item), item, table->item_size);
    gl_table_free(table);
    *table = resized;
    return true;
}

void *gl_table_find(const struct gl_table *table, struct gl_key key)
{
    struct gl_key *item = table->count ? probe(table, key) : NULL;
    return item && item->first ? item : NULL;
}

void *gl_table_add(struct gl_table *table, struct gl_key key)
{
    struct gl_key *item = gl_table_find(table, key);
    if (item)
        return item;
    bool full = table->count >= table->capacity / 4 * 3;
    if (full && !resize(table, gl_max(2 * table->capacity, MIN_CAPACITY)))
        return NULL;
    item = probe(table, key);
    *item = key;
    table->count++;
    return item;
}

void *gl_table_next(const struct gl_table *table, size_t *cursor)
{
    while (*cursor < table->capacity) {
        struct gl_key *item = item_at(table, (*cursor)++);
        if (item->first)
            return item;
    }
    return NULL;
}

void gl_table_sweep(struct gl_table *table, bool (*keep)(void *item, void *context), void *context)
{
    if (!table->count)
        return;
    /* From a vacancy on, every run is met at its start, so survivors only move backwards. */
    size_t vacancy = 0;
    while (item_at(table, vacancy)->first)
        vacancy++;
    bool run_has_gap = false;
    for (size_t step = 1; step < table->capacity; step++) {
        struct gl_key *item = item_at(table, vacancy + step);
        if (!item->first) {
            run_has_gap = false;
        } else if (!keep(item, context)) {
            memset(item, 0, table->item_size);
            table->count--;
            run_has_gap = true;
        } else if (run_has_gap) {
            struct gl_key *place = probe(table, *item);
            if (place != item) {
                memcpy(place, item, table->item_size);
                memset(item, 0, table->item_size);
            }
        }
    }
    size_t capacity = table->capacity;
    while (capacity > MIN_CAPACITY && table->count < capacity / 8)
        capacity /= 2;
    if (capacity < table->capacity)
        resize(table, capacity);
}

void gl_table_free(struct gl_table *table)
{
    gl_own_free(table->items, table->capacity * table->item_size);
    *table = (struct gl_table){.item_size = table->item_size};
}
