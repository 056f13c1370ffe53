// Pointers that pass through the kernel while cycles run. Blocks are freed on arrival, so the same
// addresses are sent again and again.
#include "channels.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { CYCLES = 25, IN_FLIGHT = 32 };

static volatile int finished;
static int instance, watched[IN_FLIGHT];

static void open_epoll(void)
{
    CHECK((instance = epoll_create1(0)) >= 0);
    for (int i = 0; i < IN_FLIGHT; i++) {
        watched[i] = eventfd(1, 0);
        CHECK(epoll_ctl(instance, EPOLL_CTL_ADD, watched[i], &(struct epoll_event){0}) == 0);
    }
}

static void by_epoll(void *block, int index)
{
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = block}};
    CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, watched[index], &event) == 0);
}

static void *next_event(void)
{
    struct epoll_event event;
    CHECK(epoll_wait(instance, &event, 1, 0) == 1);
    return event.data.ptr;
}

static NOINLINE void send_batch(const struct holder *holder)
{
    for (int i = 0; i < IN_FLIGHT; i++)
        holder->give(canary_new(i ? 3 : CANARIES - 1), i);
}

static NOINLINE void receive_batch(const struct holder *holder)
{
    for (int i = 0; i < IN_FLIGHT; i++) {
        uint64_t *block = holder->take();
        CHECK(~*block < CANARIES && canary_intact(block, ~*block));
        free(block);
    }
}

// The pauses let a cycle find the blocks free at one time, and in the kernel at the next.
static void *exchange(void *holder)
{
    for (uint64_t turn = 0; !finished; turn++) {
        send_batch(holder);
        scrub();
        usleep(hash(turn) % 500);
        receive_batch(holder);
        usleep(hash(~turn) % 500);
    }
    return NULL;
}

// Nothing is leaked, so whatever is reclaimed was live.
static void run(const struct holder *holder)
{
    holder->open();
    ballast_build();
    pthread_t thread = start_thread(exchange, (void *)holder);
    for (int cycles = 0; cycles < CYCLES; cycles++)
        CHECK(gleaner_collect() == GLEANER_OK && figures().reclaimed_blocks == 0);
    increment(&finished);
    join_thread(thread);
}

static const struct holder holders[] = {
    {"pipe", open_pipe, by_write, read_pointer, NULL},
    {"datagrams", open_datagram_pair, by_write, read_pointer, NULL},
    {"pipe_stdio", open_pipe, by_stdio, read_pointer, NULL},
    {"stream_stdio", open_stream_pair, by_stdio, read_pointer, NULL},
    {"epoll", open_epoll, by_epoll, next_event, NULL},
};

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
