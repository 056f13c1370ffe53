// startup RUNS [KEY=VALUE]...
// Prints the mean time that /bin/true takes from spawn to exit, in that environment.
#include "case.h"
#include <spawn.h>

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    long runs = strtol(argv[1], NULL, 10);
    double start_ms = now_ms();
    for (long i = 0; i < runs; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, argv + 2) ==
              0);
        CHECK(wait_status(child) == 0);
    }
    printf("{\"us_per_run\": %.1f}\n", (now_ms() - start_ms) * 1e3 / (double)runs);
}
