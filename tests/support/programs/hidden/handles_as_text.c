// Hands objects to a script as printed addresses, as bindings for string-typed languages do.
// The blocks are only ever read.
#include "case.h"

static char handles[8 * CANARIES][32];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(handles); i++)
        snprintf(handles[i], sizeof handles[i], "object%p", canary_new(i));
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(handles); i++) {
        void *block;
        CHECK(sscanf(handles[i], "object%p", &block) == 1 && canary_intact(block, i));
    }
}
