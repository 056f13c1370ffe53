// Sleeps and polls with its own syscall instruction and through syscall(2), as language runtimes
// do, where no wrapper of the call can help.
#include "kernel.h"
#include "timeouts.h"
#include <sys/epoll.h>

static int poller;

static void sleep_inline(void)
{
    CHECK_TIMES_OUT(inline_syscall(SYS_nanosleep, (long)TIMEOUT_TIMESPEC, 0, 0, 0) == 0);
    CHECK_TIMES_OUT(
        inline_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)TIMEOUT_TIMESPEC, 0) == 0);
}

static void poll_inline(void)
{
    CHECK_TIMES_OUT(inline_syscall(SYS_poll, 0, 0, TIMEOUT_MS, 0) == 0);
    CHECK_TIMES_OUT(inline_syscall(SYS_ppoll, 0, 0, (long)TIMEOUT_TIMESPEC, 0) == 0);
}

static void epoll_inline(void)
{
    struct epoll_event event;
    CHECK_TIMES_OUT(inline_syscall(SYS_epoll_wait, poller, (long)&event, 1, TIMEOUT_MS) == 0);
}

static void call_syscall(void)
{
    CHECK_TIMES_OUT(syscall(SYS_epoll_wait, poller, cold_buffer(), 1, TIMEOUT_MS) == 0);
    CHECK_TIMES_OUT(syscall(SYS_nanosleep, TIMEOUT_TIMESPEC, NULL) == 0);
}

int main(void)
{
    poller = epoll_create1(0);
    CHECK(poller >= 0);
    CALL_WHILE_CHURNING(sleep_inline, poll_inline, epoll_inline, call_syscall);
}
