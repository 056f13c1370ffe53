// Blocks every signal and reads them from a signalfd, as systemd does. It must see its own
// signals, all of them, and no others.
#include "case.h"
#include <sys/signalfd.h>

static int signals;

static void *read_signals(void *unused)
{
    for (int serial = 0;; serial++) {
        struct signalfd_siginfo *info = cold_buffer();
        CHECK(read(signals, info, sizeof *info) == sizeof *info);
        CHECK((int)info->ssi_signo == SIGRTMIN);
        if (info->ssi_int < 0)
            return NULL;
        CHECK(info->ssi_int == serial);
    }
}

static void queue_signal(void)
{
    static int serial;
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = serial++}) == 0);
    usleep(3000);
}

int main(void)
{
    sigset_t all;
    churn(32 * MIB); // any thread of the collector's now exists, and must not take the signals
    memset(&all, 0xff, sizeof all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    signals = signalfd(-1, &all, 0);
    CHECK(signals >= 0);
    pthread_t reader = start_thread(read_signals, NULL);
    REPEAT_WHILE_CHURNING(queue_signal);
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = -1}) == 0);
    join_thread(reader);
}
