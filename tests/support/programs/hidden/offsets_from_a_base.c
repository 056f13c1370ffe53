// Keeps each block as its distance from another one, as relative pointers do.
#include "case.h"

static char *base;
static intptr_t distances[8 * CANARIES];

static NOINLINE void plant(void)
{
    base = allocate(1);
    for (size_t i = 0; i < COUNT(distances); i++)
        distances[i] = (intptr_t)canary_new(i) - (intptr_t)base;
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(distances); i++) {
        void *block = (void *)((intptr_t)base + distances[i]);
        CHECK(canary_intact(block, i));
        block = realloc(block, 2 * canary_size(i));
        CHECK(canary_intact(block, i));
        free(block);
    }
}
