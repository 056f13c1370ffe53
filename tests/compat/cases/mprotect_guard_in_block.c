// Turns the first page of aligned blocks into a guard, as coroutine libraries do
// with malloc'ed stacks, and leaks some of them with the guard still in place.
#include "case.h"

enum { BLOCKS = 64 };

static NOINLINE void **guarded_block(void)
{
    void *block;
    CHECK(posix_memalign(&block, PAGE, 8 * PAGE) == 0 && mprotect(block, PAGE, PROT_NONE) == 0);
    return (void **)((char *)block + PAGE);
}

int main(void)
{
    void **kept = guarded_block();
    plant_canaries(kept, CANARIES);
    for (int i = 0; i < BLOCKS; i++) {
        guarded_block();
        scrub();
        churn(LEAK_BYTES / BLOCKS);
    }
    check_canaries(kept, CANARIES);
    CHECK(write_faults(kept - 1));
}
