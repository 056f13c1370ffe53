// Frees small blocks, allocates and frees 512 MiB, and expects to read their old contents. Then
// it frees them again.
// flags: -fno-builtin
#include "case.h"

int main(void)
{
    static void *volatile dangling[300];
    for (size_t i = 0; i < COUNT(dangling); i++)
        dangling[i] = canary_new(small_id(i));
    for (size_t i = 0; i < COUNT(dangling); i++)
        free(dangling[i]);

    for (size_t turn = 0, bytes = 0; bytes < 512 * MIB; turn++) {
        size_t size = turn % 4 ? canary_size(small_id(turn)) : 1 + hash(turn) % (8 * KIB);
        free(memset(allocate(size), 0xdb, size));
        bytes += size;
    }

    for (size_t i = 0; i < COUNT(dangling); i++) {
        CHECK(canary_intact(dangling[i], small_id(i)));
        free(dangling[i]);
    }
    churn_with_locals(16 * MIB);
}
