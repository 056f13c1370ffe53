// Keeps pointers in a mapping whose every other page is a PROT_NONE guard, as
// Electric Fence and pools of fiber stacks do.
#include "case.h"

enum { CELLS = 32 };

int main(void)
{
    char *pool = map_anonymous(2 * CELLS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    for (size_t i = 0; i < CELLS; i++) {
        CHECK(mprotect(pool + 2 * i * PAGE, PAGE, PROT_NONE) == 0);
        plant_canaries((void **)(pool + (2 * i + 1) * PAGE), 4);
    }
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CELLS; i++)
        check_canaries((void **)(pool + (2 * i + 1) * PAGE), 4);
}
