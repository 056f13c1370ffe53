// A signal handler gives up privileges while the thread under it is doing the same.
#include "case.h"
#include <sys/prctl.h>
#include <sys/time.h>

static volatile int handled;

static void drop(void)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

static void on_alarm(int number)
{
    drop();
    increment(&handled);
}

int main(void)
{
    churn(LEAK_BYTES / 2);
    set_handler(SIGALRM, on_alarm);
    for (int round = 0; round < 20; round++) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL) == 0);
        while (handled == round)
            drop();
    }
    churn_with_locals(LEAK_BYTES / 2);
}
