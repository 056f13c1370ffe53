// Keeps each timer's context only in the sigev_value given to timer_create, as the
// timer layers of embedded and telecom software do.
#include "case.h"

static timer_t timers[CANARIES];

static NOINLINE void create_timer(size_t id)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    event.sigev_value.sival_ptr = stow(canary_new(id));
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timers[id]) == 0);
}

int main(void)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    mask_signal(SIG_BLOCK, SIGALRM);
    for (size_t i = 0; i < CANARIES; i++)
        create_timer(i);
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++) {
        siginfo_t info;
        CHECK(timer_settime(timers[i], 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
        CHECK(TEMP_FAILURE_RETRY(sigwaitinfo(&alarm_only, &info)) == SIGALRM);
        CHECK_KEPT(canary_intact(unstow(info.si_value.sival_ptr), i));
    }
}
