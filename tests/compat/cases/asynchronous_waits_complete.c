// Waits for asynchronous I/O, which a signal would end early with a count rather than with EINTR.
#include "timeouts.h"
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

static void wait_for_two_events(void)
{
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 2, &context) < 0)
        return;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = *TIMEOUT_TIMESPEC}, NULL) ==
          0);
    struct iocb at_once = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = memfd_create("empty", 0)};
    struct iocb later = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = timer, .aio_buf = POLLIN};
    struct io_event events[2];
    CHECK(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&at_once, &later}) == 2);
    CHECK(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
    CHECK(events[0].obj == (uintptr_t)&at_once && events[1].obj == (uintptr_t)&later);
}

static void submit_and_wait(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0)
        return;
    char *queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    CHECK(queues != MAP_FAILED && entry != MAP_FAILED);
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)TIMEOUT_TIMESPEC, .len = 1};
    *(unsigned *)(queues + layout.sq_off.tail) = 1;
    CHECK_TIMES_OUT(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

int main(void)
{
    CALL_WHILE_CHURNING(wait_for_two_events, submit_and_wait);
}
