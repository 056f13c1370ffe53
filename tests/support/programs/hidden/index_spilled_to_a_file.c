// Spills its table of blocks to a temporary file, and later hands the blocks to the kernel.
#include "case.h"

enum { BLOCKS = 4 * CANARIES };

static NOINLINE void spill(int index)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        void *block = canary_new(i);
        CHECK(write(index, &block, sizeof block) == sizeof block);
    }
}

int main(void)
{
    int index = fileno(tmpfile()), output = fileno(tmpfile());
    spill(index);
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < BLOCKS; i++) {
        void *block, *copy = allocate(canary_size(i));
        ssize_t size = (ssize_t)canary_size(i);
        CHECK(pread(index, &block, sizeof block, i * sizeof block) == sizeof block);
        CHECK(pwrite(output, block, size, 0) == size && pread(output, copy, size, 0) == size);
        CHECK(canary_intact(copy, i));
    }
}
