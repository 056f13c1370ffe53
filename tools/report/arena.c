/* Not obstack: libiberty, which is linked for its demangler, has one with another layout. */
#include "tools/report/arena.h"

#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

struct arena_block {
    struct arena_block *older;
    max_align_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    struct arena_block *block = must(calloc(1, sizeof *block + size));
    block->older = arena->newest;
    arena->newest = block;
    return block->bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    return memcpy(arena_alloc(arena, size), bytes, size);
}

void arena_free(struct arena *arena)
{
    while (arena->newest != NULL) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
