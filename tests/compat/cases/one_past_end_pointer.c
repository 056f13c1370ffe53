// Keeps only the address just past each block, for round sizes small and large,
// as downward-growing arenas and the operand stacks of Forth systems do.
#include "case.h"

static void *ends[4 * CANARIES];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(ends); i++) {
        ends[i] = stow((char *)canary_new(i) + canary_size(i));
        canary_new(i); // a spacer, so that one block's end is not the next one's start
    }
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(ends); i++)
        CHECK_KEPT(canary_intact((char *)unstow(ends[i]) - canary_size(i), i));
}
