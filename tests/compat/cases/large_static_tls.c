// A library with 128 KiB of thread-local data is loaded at start-up, after the collector. From
// glibc 2.41 on, the rseq area, which the kernel writes at every preemption, lies below all such
// data.
#include "case.h"

int main(int argc, char **argv)
{
    if (argc == 1) {
        char *libraries;
        CHECK(asprintf(&libraries, "%s %s.so", getenv("LD_PRELOAD") ?: "", argv[0]) > 0);
        CHECK(setenv("LD_PRELOAD", libraries, 1) == 0);
        CHECK(execl(argv[0], argv[0], "loaded", (char *)NULL) == 0);
    }
    ballast_build();
    for (size_t i = 0; i < 256; i++) {
        churn(LEAK_BYTES / 256);
        usleep(500);
    }
}
