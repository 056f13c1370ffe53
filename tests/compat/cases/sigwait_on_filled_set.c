// Builds its "all signals" set with memset, which unlike sigfillset includes the
// signals that glibc reserves, and waits on it. Only its own signal may arrive.
#include "case.h"

static void *await_signal(void *unused)
{
    sigset_t all;
    int number;
    memset(&all, 0xff, sizeof all);
    CHECK(sigwait(&all, &number) == 0 && number == SIGTERM);
    return NULL;
}

int main(void)
{
    mask_signal(SIG_BLOCK, SIGTERM);
    pthread_t waiter = start_thread(await_signal, NULL);
    ballast_build();
    churn_with_locals(LEAK_BYTES);
    CHECK(kill(getpid(), SIGTERM) == 0);
    join_thread(waiter);
    ballast_check();
}
