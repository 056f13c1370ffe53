// Maps 64 GiB of writable NORESERVE memory and uses a few pages, as SBCL's dynamic
// space and shadow-memory tools do. The remainder must stay untouched.
#include "case.h"

#define GIB (1024 * MIB)

int main(void)
{
    char *space = mmap(NULL, 64 * GIB, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        skip("overcommit is off");
    madvise(space, 64 * GIB, MADV_NOHUGEPAGE);
    for (size_t at = 3; at < 64; at += 20)
        plant_canaries((void **)(space + at * GIB), CANARIES);
    scrub();
    churn(LEAK_BYTES);
    for (size_t at = 3; at < 64; at += 20)
        check_canaries((void **)(space + at * GIB), CANARIES);
    for (size_t at = 0; at < 64; at++) {
        unsigned char resident;
        CHECK(mincore(space + at * GIB + GIB / 2, PAGE, &resident) == 0 && !(resident & 1));
    }
}
