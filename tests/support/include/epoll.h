// For cases that keep blocks only in epoll_event.data.ptr.
#ifndef EPOLL_H
#define EPOLL_H

#include "case.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int poller, connections[CANARIES];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < CANARIES; i++) {
        struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = stow(canary_new(i))}};
        connections[i] = eventfd(0, 0);
        CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, connections[i], &event) == 0);
    }
}

static inline void keep_blocks_in_epoll(void)
{
    poller = epoll_create1(0);
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++) {
        struct epoll_event event;
        CHECK(eventfd_write(connections[i], 1) == 0 && epoll_wait(poller, &event, 1, 0) == 1);
        CHECK_KEPT(canary_intact(unstow(event.data.ptr), i));
    }
}

#endif
