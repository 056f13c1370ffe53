// Makes system calls in three threads and leaks in a fourth, until its input ends.
#include "case.h"
#include <poll.h>
#include <sys/prctl.h>

static void *copy(void *unused)
{
    char buffer[64];
    int zero = open("/dev/zero", O_RDONLY), null = open("/dev/null", O_WRONLY);
    for (;;) {
        CHECK(read(zero, buffer, sizeof buffer) == sizeof buffer);
        CHECK(write(null, buffer, sizeof buffer) == sizeof buffer);
    }
    return NULL;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // Yama would admit only an ancestor.
    ballast_build();
    for (int i = 0; i < 3; i++)
        start_thread(copy, NULL);
    CHECK(puts("ready") >= 0 && fflush(stdout) == 0);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1) == 0)
        churn(128 * KIB);
}
