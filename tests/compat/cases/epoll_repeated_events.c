// Takes many events from the same epoll registrations and forgets each pointer between
// events. The registrations outlive the descriptor numbers that they were made with.
#include "case.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { ROUNDS = 4 };
static int poller;

static NOINLINE void watch(size_t id)
{
    int fd = eventfd(1, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = stow(canary_new(id))}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0);
    if (id % 2)
        CHECK(fcntl(fd, F_DUPFD, 100) >= 0 && close(fd) == 0);
}

static NOINLINE void serve(void)
{
    struct epoll_event events[CANARIES];
    CHECK(TEMP_FAILURE_RETRY(epoll_wait(poller, events, CANARIES, 0)) == CANARIES);
    for (size_t i = 0; i < CANARIES; i++) {
        uint64_t *connection = unstow(events[i].data.ptr);
        CHECK_KEPT(~*connection < CANARIES && canary_intact(connection, ~*connection));
    }
}

int main(void)
{
    poller = epoll_create1(0);
    for (size_t i = 0; i < CANARIES; i++)
        watch(i);
    for (int round = 0; round < ROUNDS; round++) {
        scrub();
        churn(LEAK_BYTES / ROUNDS);
        serve();
    }
}
