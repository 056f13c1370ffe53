// Protects a page of a large block for a moment, frees the block, and keeps pointers in the one
// that takes its place.
#include "case.h"

enum { BYTES = MIB, FIRST = BYTES / 2 / sizeof(void *) };
static void **table;

int main(void)
{
    ballast_build();
    table = memset(escape(valloc(BYTES)), 0, BYTES);
    churn(LEAK_BYTES / 4);
    CHECK(mprotect(table, PAGE, PROT_NONE) == 0);
    CHECK(mprotect(table, PAGE, PROT_READ | PROT_WRITE) == 0);
    free(table);
    table = memset(escape(valloc(BYTES)), 0, BYTES);
    churn(LEAK_BYTES / 4);
    plant_canaries(table + FIRST, CANARIES);
    scrub();
    churn(LEAK_BYTES);
    check_canaries(table + FIRST, CANARIES);
}
