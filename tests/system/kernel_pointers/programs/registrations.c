// Single words that the kernel keeps: epoll data, signal values and a thread's settings.
// flags: -lrt
#include "signals.h"
#include <asm/prctl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

// ---- Epoll ----

static int instance, watched[BLOCKS];

static void open_epoll(void)
{
    CHECK((instance = epoll_create1(0)) >= 0);
    for (int i = 0; i < BLOCKS; i++)
        CHECK((watched[i] = eventfd(1, 0)) >= 0);
}

// Without /proc, gleaner cannot ask for the registrations and goes by the calls that it saw.
static void open_epoll_in_jail(void)
{
    char jail[] = "/tmp/gleaner-held-XXXXXX";
    open_epoll();
    CHECK(collect() == 0 && mkdtemp(jail) && chdir(jail) == 0 && rmdir(jail) == 0);
    if (chroot(".") < 0)
        skip("chroot is not allowed");
}

static void control(int operation, int index, void *block)
{
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = block}};
    CHECK(epoll_ctl(instance, operation, watched[index], &event) == 0);
}

static void by_adding(void *block, int index)
{
    control(EPOLL_CTL_ADD, index, block);
}

static void by_modifying(void *block, int index)
{
    control(EPOLL_CTL_ADD, index, NULL);
    control(EPOLL_CTL_MOD, index, block);
}

static void by_adding_inline(void *block, int index)
{
    struct epoll_event event = {EPOLLIN, {.ptr = block}};
    CHECK(inline_syscall(SYS_epoll_ctl, instance, EPOLL_CTL_ADD, watched[index], (long)&event) ==
          0);
}

static int renumber(int fd)
{
    int moved = fcntl(fd, F_DUPFD, fd + 8);
    CHECK(moved >= 0 && close(fd) == 0);
    return moved;
}

// A registration lasts until the last descriptor of its file is closed.
static void then_renumber(void *block, int index)
{
    by_adding(block, index);
    watched[index] = renumber(watched[index]);
    instance = renumber(instance);
}

static void *by_waiting(void)
{
    struct epoll_event event;
    CHECK(epoll_wait(instance, &event, 1, 0) == 1);
    return event.data.ptr;
}

// An event that was delivered is still registered.
static void delete_all(void)
{
    expect_reclaimed(0);
    for (int i = 0; i < BLOCKS; i++)
        control(EPOLL_CTL_DEL, i, NULL);
}

static void replace_all(void)
{
    for (int i = 0; i < BLOCKS; i++)
        control(EPOLL_CTL_MOD, i, NULL);
}

static void close_watched(void)
{
    for (int i = 0; i < BLOCKS; i++)
        CHECK(close(watched[i]) == 0);
}

static void close_instance(void)
{
    CHECK(close(instance) == 0);
}

// So many descriptors make surveys rest, but not while the heap fills up.
static void leak_among_many(const struct holder *holder)
{
    enum { IDLE = 900, ROUNDS = 3, LEAKED = 128 };
    holder->open();
    for (int i = 0; i < IDLE; i++)
        CHECK(eventfd(0, 0) >= 0);
    CHECK(collect() == 0);
    for (size_t round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < LEAKED; i++) {
            give_blocks(holder, 0, 1);
            control(EPOLL_CTL_DEL, 0, NULL);
        }
        scrub();
        CHECK(collect() + BLOCKS >= round * LEAKED);
        collect();
    }
}

// ---- Signals and timers ----

static timer_t timers[BLOCKS];

static void by_sigqueue(void *block, int index)
{
    CHECK(sigqueue(getpid(), SIGNAL, (union sigval){.sival_ptr = block}) == 0);
}

static void by_pthread_sigqueue(void *block, int index)
{
    CHECK(pthread_sigqueue(pthread_self(), SIGNAL, (union sigval){.sival_ptr = block}) == 0);
}

static void by_pidfd(void *block, int index)
{
    siginfo_t info = {.si_signo = SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = block;
    long process = syscall(SYS_pidfd_open, getpid(), 0);
    if (process < 0)
        skip("no pidfd_open");
    CHECK(syscall(SYS_pidfd_send_signal, process, SIGNAL, &info, 0) == 0);
}

static void by_timer(void *block, int index)
{
    struct sigevent event = signal_with(block);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timers[index]) == 0);
}

static void by_inline_timer(void *block, int index)
{
    struct sigevent event = signal_with(block);
    int id = 0;
    CHECK(inline_syscall(SYS_timer_create, CLOCK_MONOTONIC, (long)&event, (long)&id, 0) == 0);
    timers[index] = (timer_t)(intptr_t)id;
}

static void *by_firing(void)
{
    static int next;
    CHECK(timer_settime(timers[next++], 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
    return by_sigwait();
}

// A timer that has fired can be set again.
static void delete_timers(void)
{
    expect_reclaimed(0);
    for (int i = 0; i < BLOCKS; i++)
        CHECK(timer_delete(timers[i]) == 0);
}

// ---- Notifications ----

static void by_mq_notify(void *block, int index)
{
    struct sigevent event = signal_with(block);
    request_notification(index, &event);
}

static void notify_and_wait(void)
{
    for (int i = 0; i < BLOCKS; i++)
        CHECK(mq_send(queues[i], "", 1, 0) == 0);
    expect_reclaimed(0);
    take_blocks(&(struct holder){.take = by_sigwait}, BLOCKS);
}

// ---- A thread's settings: each new block replaces the last ----

static void as_altstack(void *block, int index)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = block, .ss_size = BLOCK_BYTES}, NULL) == 0);
}

static void as_gs_base(void *block, int index)
{
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, block) == 0);
}

static void keep_replacing(const struct holder *holder)
{
    for (size_t replaced = 0; replaced < 3; replaced++) {
        give_blocks(holder, 0, 1);
        expect_reclaimed(replaced);
    }
}

static const struct holder holders[] = {
    {"epoll_deleted", open_epoll, by_adding, by_waiting, delete_all},
    {"epoll_replaced", open_epoll, by_modifying, by_waiting, replace_all},
    {"epoll_instance_closed", open_epoll, by_adding, by_waiting, close_instance},
    {"epoll_renumbered", open_epoll, then_renumber, by_waiting, close_watched},
    {"epoll_inline", open_epoll, by_adding_inline, by_waiting, delete_all},
    {"epoll_in_jail", open_epoll_in_jail, by_modifying, by_waiting, delete_all},
    {"epoll_among_many", open_epoll, by_adding, NULL, NULL},
    {"sigqueue", block_signal, by_sigqueue, by_sigwait, NULL},
    {"pthread_sigqueue", block_signal, by_pthread_sigqueue, by_sigwait, NULL},
    {"pidfd_send_signal", block_signal, by_pidfd, by_sigwait, NULL},
    {"timer", block_signal, by_timer, by_firing, delete_timers},
    {"timer_inline", block_signal, by_inline_timer, by_firing, delete_timers},
    {"mq_notify", block_signal, by_mq_notify, NULL, notify_and_wait},
    {"sigaltstack", NULL, as_altstack, NULL, NULL},
    {"gs_base", NULL, as_gs_base, NULL, NULL},
};

static void run(const struct holder *holder)
{
    if (holder->take || holder->release)
        hold_and_release(holder);
    else
        (holder->open ? leak_among_many : keep_replacing)(holder);
}

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
