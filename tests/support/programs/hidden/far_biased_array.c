// Indexes a table by year, so it keeps the address of an element far before the block.
#include "case.h"

enum { FIRST_YEAR = 1900, YEARS = 200, TABLES = 64 };

static uintptr_t tables[TABLES];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < TABLES; i++) {
        tables[i] = (uintptr_t)allocate(YEARS * sizeof(long)) - FIRST_YEAR * sizeof(long);
        for (long year = FIRST_YEAR; year < FIRST_YEAR + YEARS; year++)
            ((long *)tables[i])[year] = year + (long)i;
    }
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < TABLES; i++)
        for (long year = FIRST_YEAR; year < FIRST_YEAR + YEARS; year++)
            CHECK(((long *)tables[i])[year] == year + (long)i);
}
