// Enters a network namespace for each request, as network agents do.
#include "case.h"
#include <sched.h>

static int network;

static void switch_and_rest(void)
{
    CHECK(setns(network, CLONE_NEWNET) == 0);
    usleep(500);
}

int main(void)
{
    if (unshare(CLONE_NEWNET) != 0)
        skip("namespaces are not permitted");
    network = open("/proc/self/ns/net", O_RDONLY);
    ballast_build();
    for (size_t leaked = 0; leaked < LEAK_BYTES; leaked += 256 * KIB) {
        CHECK(setns(network, 0) == 0);
        churn_with_locals(256 * KIB);
    }
    REPEAT_WHILE_CHURNING(switch_and_rest);
}
