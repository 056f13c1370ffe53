// Has epoll_wait and poll store their results in heap arrays, as Redis, libevent
// and GLib's main loop do. A lost edge-triggered event never comes again.
#include "case.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int poller, wakeup;
static struct pollfd *sets[256];

static void wait_for_events(void)
{
    static size_t turn;
    struct epoll_event *events = cold_buffer();
    CHECK(eventfd_write(wakeup, 1) == 0);
    CHECK(epoll_wait(poller, events, 16, 0) == 1 && events[0].data.fd == wakeup);

    struct pollfd *set = sets[turn++ % COUNT(sets)];
    CHECK(poll(set, 1, 0) == 1 && set->revents == POLLIN);
}

int main(void)
{
    poller = epoll_create1(0);
    wakeup = eventfd(0, 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, wakeup,
                    &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = wakeup}}) == 0);
    for (size_t i = 0; i < COUNT(sets); i++) {
        sets[i] = allocate_zeroed(PAGE);
        *sets[i] = (struct pollfd){.fd = wakeup, .events = POLLIN};
    }
    REPEAT_WHILE_CHURNING(wait_for_events);
}
