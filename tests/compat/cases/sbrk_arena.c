// Keeps pointers only in memory taken with sbrk, as bash's and tcsh's built-in
// allocators do.
#include "case.h"

int main(void)
{
    churn(LEAK_BYTES / 8);
    char *memory = sbrk(16 * PAGE);
    CHECK(memory != (void *)-1);
    void **arena = (void **)(((uintptr_t)memory + PAGE) & ~(PAGE - 1));
    plant_canaries(arena, CANARIES);
    scrub();
    churn(LEAK_BYTES / 8 * 7);
    check_canaries(arena, CANARIES);
}
