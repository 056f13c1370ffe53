// Allocates in SIGEV_THREAD timer callbacks, as embedded middleware does. glibc
// starts those threads itself, with signals blocked and without pthread_create.
#include "case.h"

enum { TICKS = 8 };
static volatile int started, churned, finished;

static void on_tick(union sigval unused)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    increment(&started);
    churn(LEAK_BYTES / TICKS / 2);
    wait_for(&churned, started);
    check_canaries(locals, CANARIES);
    increment(&finished);
}

int main(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_tick};
    ballast_build();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int tick = 1; tick <= TICKS; tick++) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL) == 0);
        wait_for(&started, tick);
        churn_with_locals(LEAK_BYTES / TICKS / 2);
        increment(&churned);
        wait_for(&finished, tick);
    }
    ballast_check();
}
