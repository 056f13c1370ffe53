// Starts under `ulimit -v` of 1 GiB, as jobs under batch schedulers and qmail's
// softlimit do, and needs a quarter of that for a mapping of its own.
#include "case.h"
#include <sys/resource.h>

int main(int argc, char **argv)
{
    if (argc == 1) {
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1024 * MIB, 1024 * MIB}) == 0);
        CHECK(execl("/proc/self/exe", argv[0], "limited", (char *)NULL) == 0);
    }
    ballast_build();
    churn_with_locals(LEAK_BYTES);
    map_anonymous(256 * MIB, PROT_NONE, MAP_PRIVATE);
    ballast_check();
}
