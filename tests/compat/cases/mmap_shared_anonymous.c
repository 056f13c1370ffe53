// Keeps pointers only in shared anonymous memory, and uses them in a forked worker that has not
// touched those pages yet, as a server's scoreboard may.
#include "case.h"

int main(void)
{
    void **slots = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_SHARED);
    slots += MIB / 2 / sizeof *slots;
    plant_canaries(slots, CANARIES);
    scrub();
    churn(FORK_LEAK_BYTES);
    pid_t child = fork();
    if (child == 0) {
        churn(FORK_LEAK_BYTES);
        check_canaries(slots, CANARIES);
        exit(0);
    }
    CHECK(wait_status(child) == 0);
    check_canaries(slots, CANARIES);
}
