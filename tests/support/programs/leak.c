// leak MIB [fork|wait]
// Leaks MIB and prints its pid. `fork` has a child do the same; `wait` then sleeps for ever.
#include "case.h"

int main(int argc, char **argv)
{
    const char *then = argc > 2 ? argv[2] : "";
    CHECK(argc > 1);
    pid_t child = strcmp(then, "fork") == 0 ? fork() : 0;
    if (child != 0)
        CHECK(wait_status(child) == 0);
    churn_with_locals(strtoul(argv[1], NULL, 10) * MIB);
    CHECK(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0);
    if (strcmp(then, "wait") == 0)
        pause();
}
