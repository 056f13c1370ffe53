// Fills a table and then seals it read-only, as hardened programs do with their configuration.
// It must stay sealed.
#include "case.h"

int main(void)
{
    void **slots = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    churn(32 * MIB);
    plant_canaries(slots, CANARIES);
    CHECK(mprotect(slots, MIB, PROT_READ) == 0);
    scrub();
    churn(LEAK_BYTES);
    check_canaries(slots, CANARIES);
    CHECK(write_faults(slots));
}
