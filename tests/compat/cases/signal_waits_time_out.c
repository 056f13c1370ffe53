// Waits for signals that never come, and counts on each wait lasting its timeout.
#include "timeouts.h"
#include <poll.h>
#include <sys/signalfd.h>

static sigset_t wanted;

static void call_sigtimedwait(void)
{
    CHECK_TIMES_OUT(sigtimedwait(&wanted, NULL, TIMEOUT_TIMESPEC) == -1 && errno == EAGAIN);
}

static void call_sigtimedwait_for_all(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_TIMES_OUT(sigtimedwait(&all, cold_buffer(), TIMEOUT_TIMESPEC) == -1 && errno == EAGAIN);
}

static void poll_signalfd(void)
{
    struct pollfd signals = {signalfd(-1, &wanted, 0), POLLIN, 0};
    CHECK_TIMES_OUT(poll(&signals, 1, TIMEOUT_MS) == 0);
}

int main(void)
{
    sigaddset(&wanted, SIGUSR1);
    mask_signal(SIG_BLOCK, SIGUSR1);
    CALL_WHILE_CHURNING(call_sigtimedwait, call_sigtimedwait_for_all, poll_signalfd);
}
