// Drops root and then forks a worker. The worker is not dumpable, so most of its
// own files under /proc are closed to it.
#include "case.h"

int main(void)
{
    if (geteuid() != 0)
        skip("needs root");
    ballast_build();
    churn_with_locals(32 * MIB);
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    pid_t child = fork();
    if (child == 0) {
        churner_start(LEAK_BYTES / 2);
        churn_with_locals(LEAK_BYTES / 2);
        churner_join();
        _exit(0);
    }
    CHECK(wait_status(child) == 0);
}
