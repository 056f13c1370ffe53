// Counts on every kind of poll lasting its timeout and no longer, with and without a mask that
// blocks all signals, as event loops with timers do.
#include "timeouts.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static sigset_t all;
static int poller;

static void call_ppoll(void)
{
    CHECK_TIMES_OUT(ppoll(NULL, 0, TIMEOUT_TIMESPEC, &all) == 0);
    CHECK_TIMES_OUT(ppoll(NULL, 0, TIMEOUT_TIMESPEC, NULL) == 0);
}

static void call_pselect(void)
{
    CHECK_TIMES_OUT(pselect(0, NULL, NULL, NULL, TIMEOUT_TIMESPEC, &all) == 0);
    CHECK_TIMES_OUT(select(0, NULL, NULL, NULL, TIMEOUT_TIMEVAL) == 0);
}

static void call_epoll_pwait(void)
{
    CHECK_TIMES_OUT(epoll_pwait(poller, cold_buffer(), 1, TIMEOUT_MS, &all) == 0);
    CHECK_TIMES_OUT(epoll_wait(poller, cold_buffer(), 1, TIMEOUT_MS) == 0);
}

static void call_epoll_pwait2(void)
{
    if (epoll_pwait2(poller, cold_buffer(), 1, &(struct timespec){0}, NULL) == 0) // Linux 5.11
        CHECK_TIMES_OUT(epoll_pwait2(poller, cold_buffer(), 1, TIMEOUT_TIMESPEC, &all) == 0);
}

int main(void)
{
    sigfillset(&all);
    poller = epoll_create1(0);
    CHECK(poller >= 0);
    CALL_WHILE_CHURNING(call_ppoll, call_pselect, call_epoll_pwait, call_epoll_pwait2);
}
