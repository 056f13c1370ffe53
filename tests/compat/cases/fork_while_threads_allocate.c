// Forks while other threads are inside malloc and keeps allocating in the child, as
// Redis's background save and Python's multiprocessing do.
#include "case.h"

static void *allocate_and_free(void *unused)
{
    for (size_t turn = 0; churner_running(); turn++)
        free(allocate(canary_size(turn)));
    return NULL;
}

static pid_t fork_worker(size_t bytes)
{
    pid_t child = fork();
    if (child == 0) {
        churn_with_locals(bytes);
        ballast_check();
        _exit(0);
    }
    return child;
}

int main(void)
{
    churner_start(FORK_LEAK_BYTES);
    pthread_t thread = start_thread(allocate_and_free, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(wait_status(fork_worker(256 * KIB)) == 0);
    pid_t long_lived = fork_worker(FORK_LEAK_BYTES);
    for (int i = 0; i < 50 && churner_running(); i++)
        CHECK(wait_status(fork_worker(256 * KIB)) == 0);
    CHECK(wait_status(long_lived) == 0);
    join_thread(thread);
    churner_join();
}
