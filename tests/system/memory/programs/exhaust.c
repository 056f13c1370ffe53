// Keeps blocks until malloc refuses, drops them all, and expects to get as many again.
// flags: -fno-builtin
#include "case.h"

static void *volatile kept[16384];

static NOINLINE size_t fill(size_t size)
{
    size_t count = 0;
    while ((kept[count] = malloc(size)) != NULL)
        CHECK(++count < COUNT(kept));
    CHECK(errno == ENOMEM);
    for (size_t i = 0; i < count; i++)
        kept[i] = NULL;
    return count * size;
}

int main(void)
{
    size_t first = fill(64 * KIB);
    CHECK(first >= 64 * MIB);
    scrub();
    CHECK(fill(MIB) >= first / 2);
    scrub();
    CHECK(fill(20 * KIB) >= first / 2);
}
