// One thread forks while others call popen, with several such streams open. From glibc 2.41 on,
// fork takes popen's lock after the fork handlers have run, and popen allocates under it.
#include "case.h"

static void *run_command(void *unused)
{
    CHECK(pclose(popen(":", "r")) == 0);
    return NULL;
}

int main(void)
{
    for (int i = 0; i < 9; i++)
        CHECK(popen(":", "r") != NULL);
    for (int round = 0; round < 100; round++) {
        pthread_t threads[3];
        alarm(5);
        for (size_t i = 0; i < COUNT(threads); i++)
            threads[i] = start_thread(run_command, NULL);
        usleep(round % 10 * 50);
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(wait_status(child) == 0);
        for (size_t i = 0; i < COUNT(threads); i++)
            join_thread(threads[i]);
    }
    alarm(0);
    churn(LEAK_BYTES);
}
