// Marks page-aligned heap blocks MADV_DONTFORK or MADV_WIPEONFORK, as libibverbs does with every
// buffer that it registers. They hold the only pointers to other blocks.
#include "case.h"

static void **allocate_with_advice(int advice)
{
    void **slots = escape(aligned_alloc(PAGE, 16 * PAGE));
    CHECK(slots != NULL && madvise(slots, 16 * PAGE, advice) == 0);
    plant_canaries(slots, CANARIES);
    return slots;
}

int main(void)
{
    void **absent = allocate_with_advice(MADV_DONTFORK);
    void **wiped = allocate_with_advice(MADV_WIPEONFORK);
    scrub();
    churn(LEAK_BYTES);
    check_canaries(absent, CANARIES);
    check_canaries(wiped, CANARIES);
}
