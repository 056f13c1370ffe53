// Asks calloc for 256 MiB and touches a few pages, trusting the rest to cost nothing,
// as oversized hash tables and NumPy's zeros() do.
// flags: -fno-builtin
#include "case.h"

int main(void)
{
    char *table = calloc(256, MIB);
    CHECK(table && is_filled(table + 200 * MIB, 0, PAGE));
    table[100 * MIB] = 1;
    free(table);
    churn_with_locals(LEAK_BYTES);
}
