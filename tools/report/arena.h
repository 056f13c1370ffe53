/* arena.h - memory that is freed all at once. */
#ifndef TOOLS_REPORT_ARENA_H
#define TOOLS_REPORT_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

/* Zeroed memory. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_free(struct arena *arena);

#endif
