// Treats any error from poll, select or epoll_wait as fatal because it handles no
// signals, as many small network servers do.
#include "case.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static int silent[2], poller;

static void call_poll(void)
{
    double start = now_ms();
    CHECK(poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, 30) == 0 && now_ms() - start >= 30);
}

static void call_select(void)
{
    double start = now_ms();
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(silent[0], &readable);
    CHECK(select(silent[0] + 1, &readable, NULL, NULL, &(struct timeval){0, 30000}) == 0);
    CHECK(now_ms() - start >= 30);
}

static void call_epoll_wait(void)
{
    double start = now_ms();
    struct epoll_event event;
    CHECK(epoll_wait(poller, &event, 1, 30) == 0 && now_ms() - start >= 30);
}

int main(void)
{
    poller = epoll_create1(0);
    CHECK(poller >= 0 && pipe(silent) == 0);
    REPEAT_WHILE_CHURNING(call_poll, call_select, call_epoll_wait);
}
