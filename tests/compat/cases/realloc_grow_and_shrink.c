// Uses realloc as its whole allocator, from NULL, up, down and to zero, as Lua does.
// flags: -fno-builtin
#include "case.h"

static void resize_randomly(void)
{
    static unsigned char *blocks[16];
    static size_t sizes[16], turn;
    size_t i = hash(turn++) % COUNT(blocks);
    size_t size = hash(turn) % ((size_t)2 << hash(~turn) % 20);
    if (size == 0 && blocks[i]) {
        CHECK(realloc(blocks[i], 0) == NULL);
        blocks[i] = NULL;
    } else {
        blocks[i] = turn % 2 ? realloc(blocks[i], size) : reallocarray(blocks[i], size, 1);
        CHECK(blocks[i] && is_filled(blocks[i], 'a' + i, size < sizes[i] ? size : sizes[i]));
        memset(blocks[i], 'a' + (int)i, size);
    }
    sizes[i] = size;
}

int main(void)
{
    REPEAT_WHILE_CHURNING(resize_randomly);
}
