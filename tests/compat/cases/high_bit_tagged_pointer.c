// Stores a NaN box or a version count in the top 16 bits of each pointer, as
// SpiderMonkey, Wren and Boost.Lockfree do.
#include "case.h"

static void **values;

static NOINLINE void plant(void)
{
    static const uintptr_t tags[] = {0xfffc, 0x7ff9, 0x0001, 0x1234};
    values = allocate(CANARIES * sizeof *values);
    for (size_t i = 0; i < CANARIES; i++)
        values[i] = stow((void *)((uintptr_t)canary_new(i) | tags[i % COUNT(tags)] << 48));
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++)
        CHECK_KEPT(canary_intact((void *)((uintptr_t)unstow(values[i]) << 16 >> 16), i));
}
