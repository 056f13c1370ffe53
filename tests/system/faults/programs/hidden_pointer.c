// Hides pointers while it leaks, frees them, and then leaks 128 MiB more.
// With an argument, it drops root before it frees them.
#include "case.h"

// churn() never asks for this size, and the visible neighbours keep the spans from being reused.
enum { SIZE = 12000, BLOCKS = 64 };
static void *volatile hidden[BLOCKS], *volatile visible[BLOCKS];

static NOINLINE void hide(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        hidden[i] = invert(allocate(SIZE));
        visible[i] = allocate(SIZE);
    }
}

int main(int argc, char **argv)
{
    hide();
    scrub();
    churn(64 * MIB);
    CHECK(argc == 1 || setuid(65534) == 0);
    for (size_t i = 0; i < BLOCKS; i++)
        free(invert(hidden[i]));
    churn_with_locals(128 * MIB);
}
