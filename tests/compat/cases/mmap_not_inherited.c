// Keeps pointers only in memory that a child would not see, marked MADV_DONTFORK as RDMA buffers
// are or MADV_WIPEONFORK as the state of random generators is.
#include "case.h"

static void **map_with_advice(int advice)
{
    void **slots = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(madvise(slots, MIB, advice) == 0);
    plant_canaries(slots, CANARIES);
    return slots;
}

int main(void)
{
    void **absent = map_with_advice(MADV_DONTFORK), **wiped = map_with_advice(MADV_WIPEONFORK);
    scrub();
    churn(FORK_LEAK_BYTES);
    pid_t child = fork();
    if (child == 0) {
        churn_with_locals(FORK_LEAK_BYTES);
        CHECK(is_filled(wiped, 0, MIB));
        exit(0);
    }
    CHECK(wait_status(child) == 0);
    check_canaries(absent, CANARIES);
    check_canaries(wiped, CANARIES);
}
