// A SIGBUS that is sent while every thread blocks it keeps its code, its sender and its value.
#include "case.h"
#include <sys/signalfd.h>

static int signals;

static struct signalfd_siginfo take(void)
{
    struct signalfd_siginfo info;
    CHECK(read(signals, &info, sizeof info) == sizeof info && info.ssi_signo == SIGBUS);
    return info;
}

static void send_and_take(void)
{
    static int serial;
    CHECK(sigqueue(getpid(), SIGBUS, (union sigval){.sival_int = ++serial}) == 0);
    usleep(200);
    struct signalfd_siginfo info = take();
    CHECK(info.ssi_code == SI_QUEUE && info.ssi_int == serial);

    pid_t child = vfork();
    if (child == 0)
        _exit(kill(getppid(), SIGBUS));
    CHECK(wait_status(child) == 0);
    info = take();
    CHECK(info.ssi_code == SI_USER && (pid_t)info.ssi_pid == child);
}

int main(void)
{
    sigset_t fault;
    CHECK(sigemptyset(&fault) == 0 && sigaddset(&fault, SIGBUS) == 0);
    CHECK(sigprocmask(SIG_BLOCK, &fault, NULL) == 0 && (signals = signalfd(-1, &fault, 0)) >= 0);
    REPEAT_WHILE_CHURNING(send_and_take);
}
