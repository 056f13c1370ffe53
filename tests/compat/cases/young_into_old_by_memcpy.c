// Copies a record that holds the only pointer to a new block into a long-lived one.
// flags: -fno-builtin
#include "old_block.h"

static void copy(void **slot, void **young)
{
    void *record[PAGE / sizeof(void *)] = {*young};
    memcpy(slot, record, sizeof record);
}

int main(void)
{
    fill_old_blocks(copy);
}
