// Enters a new user namespace after doing some work, as unshare(1) and rootless
// container tools do. The kernel allows that only in a single-threaded process.
#include "case.h"
#include <sched.h>

int main(void)
{
    if (access("/proc/self/ns/user", F_OK) != 0)
        skip("no user namespaces");
    ballast_build();
    churn(LEAK_BYTES / 4);
    if (unshare(CLONE_NEWUSER) != 0) {
        CHECK(errno != EINVAL);
        skip("user namespaces are not permitted");
    }
    churn_with_locals(LEAK_BYTES / 4 * 3);
    ballast_check();
}
