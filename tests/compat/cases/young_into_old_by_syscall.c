// Has the kernel write the only pointer to a new block into a long-lived one.
#include "old_block.h"

static int file;

static void read_back(void **slot, void **young)
{
    CHECK(pwrite(file, young, sizeof *young, 0) == sizeof *young);
    CHECK(pread(file, slot, sizeof *slot, 0) == sizeof *slot);
    CHECK(ftruncate(file, 0) == 0);
}

int main(void)
{
    file = memfd_create("pointer", 0);
    CHECK(file >= 0);
    fill_old_blocks(read_back);
}
