// Assumes that pause and sigsuspend return only after one of its handlers has run,
// as daemons whose main() ends in pause() do.
#include "case.h"
#include <sys/time.h>

static volatile int alarms;

static void on_alarm(int number)
{
    increment(&alarms);
}

int main(void)
{
    sigset_t none;
    sigemptyset(&none);
    set_handler(SIGALRM, on_alarm);
    mask_signal(SIG_BLOCK, SIGALRM);
    churner_start(LEAK_BYTES);
    mask_signal(SIG_UNBLOCK, SIGALRM);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 40000}, {0, 40000}}, NULL) == 0);
    do {
        int before = alarms;
        CHECK(pause() == -1 && alarms > before);
        before = alarms;
        CHECK(sigsuspend(&none) == -1 && alarms > before);
    } while (churner_running());
    churner_join();
}
