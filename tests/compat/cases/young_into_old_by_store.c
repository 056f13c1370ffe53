// Stores the only pointer to a new block in a long-lived one, as any cache does.
#include "old_block.h"

static void store(void **slot, void **young)
{
    *slot = *young;
}

int main(void)
{
    fill_old_blocks(store);
}
