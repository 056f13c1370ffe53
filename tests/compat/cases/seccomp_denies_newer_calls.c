// Runs under a filter that answers EPERM to userfaultfd, as the default profiles of
// Docker and containerd do.
#include "kernel.h"

int main(int argc, char **argv)
{
    if (argc > 1) {
        static void *slots[CARGO_SLOTS];
        cargo_load(slots);
        trade_while_churning(slots);
        return 0;
    }
    filter_call(SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
    execl(argv[0], argv[0], "filtered", (char *)NULL);
    CHECK(!"exec failed");
}
