// Forbids itself new processes and threads before it gets to work, as sshd's sandbox does.
#include "case.h"
#include <sys/resource.h>

int main(void)
{
    if (geteuid() == 0) // the limit does not bind root
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
    ballast_build();
    churn_with_locals(LEAK_BYTES);
    ballast_check();
}
