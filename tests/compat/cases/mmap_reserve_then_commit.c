// Reserves address space with PROT_NONE and later makes a part of it writable to
// keep pointers in, as HotSpot and V8 do.
#include "case.h"

int main(void)
{
    char *reserved = map_anonymous(256 * MIB, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    churn(LEAK_BYTES / 4);
    void **committed = (void **)(reserved + 100 * MIB);
    CHECK(mprotect(committed, 16 * PAGE, PROT_READ | PROT_WRITE) == 0);
    plant_canaries(committed, CANARIES);
    scrub();
    churn(LEAK_BYTES / 4 * 3);
    check_canaries(committed, CANARIES);
}
