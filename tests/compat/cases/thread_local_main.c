// The main thread keeps pointers only in __thread variables of the executable,
// as QEMU and most programs with a per-thread scratch buffer do.
#include "case.h"

static __thread void *slots[CANARIES];

int main(void)
{
    plant_canaries(slots, CANARIES);
    scrub();
    churn(LEAK_BYTES / 2);
    churner_start(LEAK_BYTES / 2);
    churner_join();
    check_canaries(slots, CANARIES);
}
