// Blocks all signals once it has started up and takes them with sigwait, as MySQL
// and BIND do. A thread that it does not know about must not receive them.
#include "case.h"

static sigset_t all;

static void signal_self(void)
{
    int number;
    CHECK(kill(getpid(), SIGTERM) == 0);
    usleep(200);
    CHECK(sigwait(&all, &number) == 0 && number == SIGTERM);
}

int main(void)
{
    churn(LEAK_BYTES / 8);
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    REPEAT_WHILE_CHURNING(signal_self);
}
