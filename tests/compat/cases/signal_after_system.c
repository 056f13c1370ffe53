// system() saves the action of SIGINT and puts it back. The signal then arrives again and again.
#include "case.h"

static volatile int arrivals;

static void count(int number)
{
    increment(&arrivals);
}

int main(void)
{
    ballast_build();
    set_handler(SIGINT, count);
    churn(16 * MIB);
    CHECK(system("true") == 0);

    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL) == 0);
    churn_with_locals(LEAK_BYTES);
    wait_for(&arrivals, 1);
}
