// Relies on SIGALRM to break out of blocking calls with EINTR, the classic timeout
// of sendmail, ping and wget.
#include "case.h"
#include <poll.h>
#include <sys/time.h>

static volatile int alarms;

static void on_alarm(int number)
{
    increment(&alarms);
}

#define CHECK_INTERRUPTED(call)                                   \
    do {                                                          \
        int before = alarms;                                      \
        CHECK((call) == -1 && errno == EINTR && alarms > before); \
    } while (0)

int main(void)
{
    int silent[2];
    char byte;
    CHECK(pipe(silent) == 0);
    set_handler(SIGALRM, on_alarm);
    mask_signal(SIG_BLOCK, SIGALRM);
    churner_start(LEAK_BYTES);
    mask_signal(SIG_UNBLOCK, SIGALRM);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL) == 0);
    do {
        CHECK_INTERRUPTED(read(silent[0], &byte, 1));
        CHECK_INTERRUPTED(usleep(60000000));
        CHECK_INTERRUPTED(poll(NULL, 0, -1));
    } while (churner_running());
    churner_join();
}
