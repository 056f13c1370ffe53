// Keeps blocks only in epoll, under a filter that fails the calls which say what a descriptor is.
#include "kernel.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int poller;

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < CANARIES; i++) {
        struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = stow(canary_new(i))}};
        CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
    }
}

int main(void)
{
    filter_call(SYS_statx, SECCOMP_RET_ERRNO | EPERM);
    filter_call(SYS_fstat, SECCOMP_RET_ERRNO | EPERM);
    poller = epoll_create1(0);
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++) {
        struct epoll_event event;
        CHECK(epoll_wait(poller, &event, 1, 0) == 1 && canary_intact(unstow(event.data.ptr), i));
    }
}
