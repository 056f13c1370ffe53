// Keeps the mapping that holds its pointers PROT_NONE, except for the moments in which it
// changes them, as key stores and W^X code caches do.
#include "case.h"

static void **slots;

static void open_and_trade(void)
{
    CHECK(mprotect(slots, MIB, PROT_READ | PROT_WRITE) == 0);
    cargo_trade(slots);
    CHECK(mprotect(slots, MIB, PROT_NONE) == 0);
    usleep(2000);
}

int main(void)
{
    slots = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    cargo_load(slots);
    REPEAT_WHILE_CHURNING(open_and_trade);
    CHECK(write_faults(slots));
    CHECK(mprotect(slots, MIB, PROT_READ) == 0);
    cargo_check(slots);
}
