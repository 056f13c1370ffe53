// Makes a page-aligned block that holds pointers inaccessible between uses, as key
// stores in the style of libsodium's guarded allocations do.
#include "case.h"

static void *vault;

int main(void)
{
    CHECK(posix_memalign(&vault, PAGE, 4 * PAGE) == 0);
    plant_canaries(vault, CANARIES);
    CHECK(mprotect(vault, 4 * PAGE, PROT_NONE) == 0);
    scrub();
    churner_start(LEAK_BYTES);
    churner_join();
    CHECK(write_faults(vault));
    CHECK(mprotect(vault, 4 * PAGE, PROT_READ | PROT_WRITE) == 0);
    check_canaries(vault, CANARIES);
    free(vault);
}
