// One thread takes a descriptor table of its own, and the other goes on using epoll. Nothing need
// be reclaimed after that.
// max-rss-mib: 160
#include "case.h"
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

static void *unshare_descriptors(void *unused)
{
    if (unshare(CLONE_FILES) != 0)
        skip("unshare is not permitted");
    return NULL;
}

static NOINLINE void watch(int poller, size_t id)
{
    struct epoll_event event = {EPOLLIN, {.ptr = canary_new(id)}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
}

int main(void)
{
    struct epoll_event events[CANARIES];
    int ends[2];
    char byte;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    churn(32 * MIB);
    join_thread(start_thread(unshare_descriptors, NULL));
    int poller = epoll_create1(0);
    for (size_t i = 0; i < CANARIES; i++)
        watch(poller, i);
    scrub();
    churn(LEAK_BYTES / 4);
    CHECK(epoll_wait(poller, events, CANARIES, 0) == CANARIES);
    for (size_t i = 0; i < CANARIES; i++)
        CHECK(canary_intact(events[i].data.ptr, i));
    CHECK(close(ends[1]) == 0 && fcntl(ends[0], F_SETFL, 0) == 0 && read(ends[0], &byte, 1) == 0);
}
