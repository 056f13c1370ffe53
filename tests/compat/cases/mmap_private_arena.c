// Keeps pointers only in private anonymous memory, as CPython's object arenas
// and PHP's memory manager do.
#include "case.h"

int main(void)
{
    void **arena = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    plant_canaries(arena + 5000, CANARIES);
    scrub();
    churn(LEAK_BYTES);
    check_canaries(arena + 5000, CANARIES);
}
