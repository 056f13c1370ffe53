// Requests of native AIO and of io_uring.
#include "ring.h"
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/uio.h>

// ---- Native AIO ----

static aio_context_t context;

static void open_context(void)
{
    open_pipe();
    if (syscall(SYS_io_setup, BLOCKS, &context) < 0)
        skip("no native AIO");
}

static void by_aio_poll(void *block, int index)
{
    struct iocb request = {.aio_data = (uintptr_t)block,
                           .aio_lio_opcode = IOCB_CMD_POLL,
                           .aio_fildes = (uint32_t)ends[READER],
                           .aio_buf = POLLIN};
    CHECK(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
}

// A completion holds its data until it is reaped.
static void complete_all(void)
{
    static bool completed;
    if (completed)
        return;
    completed = true;
    CHECK(write(ends[WRITER], "12345678", BLOCKS) == BLOCKS);
    expect_reclaimed(0);
}

static void *by_getevents(void)
{
    struct io_event event;
    complete_all();
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1);
    return (void *)event.data;
}

static void destroy_context(void)
{
    CHECK(syscall(SYS_io_destroy, context) == 0);
}

// ---- io_uring ----

static struct io_uring_sqe poll_for(void *block)
{
    return (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD,
                                 .fd = ends[READER],
                                 .poll_events = POLLIN,
                                 .user_data = (uintptr_t)block};
}

static void by_user_data(void *block, int index)
{
    submit(poll_for(block), false);
}

// The kernel copies the iovec, so it alone knows the buffer.
static void as_read_buffer(void *block, int index)
{
    struct iovec part = {block, 1};
    submit(
        (struct io_uring_sqe){
            .opcode = IORING_OP_READV, .fd = ends[READER], .addr = (uintptr_t)&part, .len = 1},
        false);
}

static void *reap(void)
{
    complete_all();
    return (void *)next_completion().user_data;
}

static void finish_reads(void)
{
    CHECK(write(ends[WRITER], "12345678", BLOCKS) == BLOCKS);
    CHECK(syscall(SYS_io_uring_enter, ring, 0, BLOCKS, IORING_ENTER_GETEVENTS, NULL, 0L) == 0);
}

static void as_registered_buffer(void *block, int index)
{
    static struct iovec parts[BLOCKS];
    parts[index] = (struct iovec){block, PAGE};
    if (index < BLOCKS - 1)
        return;
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, parts, BLOCKS) == 0);
    explicit_bzero(parts, sizeof parts);
}

static void unregister_buffers(void)
{
    CHECK(syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0) == 0);
}

static void as_file_tag(void *block, int index)
{
    int files[BLOCKS] = {ends[READER], -1, -1, -1};
    void *tags[BLOCKS] = {block};
    struct io_uring_rsrc_register all = {
        .nr = BLOCKS, .data = (uintptr_t)files, .tags = (uintptr_t)tags};
    struct io_uring_rsrc_update2 one = {
        .offset = (unsigned)index, .nr = 1, .data = (uintptr_t)files, .tags = (uintptr_t)tags};
    if (index)
        CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES_UPDATE2, &one,
                      sizeof one) == 1);
    else if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES2, &all, sizeof all) < 0)
        skip("no tags");
}

static void *unregister_and_reap(void)
{
    syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_FILES, NULL, 0);
    return reap();
}

static void as_updated_buffer(void *block, int index)
{
    struct iovec parts[BLOCKS] = {{block, PAGE}};
    struct io_uring_rsrc_register all = {.nr = BLOCKS, .data = (uintptr_t)parts};
    struct io_uring_rsrc_update2 one = {
        .offset = (unsigned)index, .nr = 1, .data = (uintptr_t)parts};
    if (index)
        CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS_UPDATE, &one,
                      sizeof one) == 1);
    else if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS2, &all, sizeof all) < 0)
        skip("no tags");
}

// ---- Writes to a datagram socket, into which no survey can look ----

static void open_context_and_pair(void)
{
    open_context();
    open_datagram_pair();
}

static void open_ring_and_pair(void)
{
    open_ring();
    open_datagram_pair();
}

static void by_aio_write(void *block, int index)
{
    struct iovec part = {&block, sizeof block};
    struct iocb request = {.aio_lio_opcode = index % 2 ? IOCB_CMD_PWRITE : IOCB_CMD_PWRITEV,
                           .aio_fildes = (uint32_t)ends[WRITER],
                           .aio_buf = index % 2 ? (uintptr_t)&block : (uintptr_t)&part,
                           .aio_nbytes = index % 2 ? sizeof block : 1};
    struct io_event event;
    CHECK(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1 && event.res == sizeof block);
}

static void by_ring_write(void *block, int index)
{
    struct iovec parts[] = {{&block, 3}, {(char *)&block + 3, 5}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    struct io_uring_sqe ways[BLOCKS] = {
        {.opcode = IORING_OP_SEND, .addr = (uintptr_t)&block, .len = sizeof block},
        {.opcode = IORING_OP_WRITE, .addr = (uintptr_t)&block, .len = sizeof block},
        {.opcode = IORING_OP_WRITEV, .addr = (uintptr_t)parts, .len = 2},
        {.opcode = IORING_OP_SENDMSG, .addr = (uintptr_t)&header, .len = 1}};
    ways[index].fd = ends[WRITER];
    submit(ways[index], false);
    CHECK(next_completion().res == sizeof block);
}

// ---- What cannot be seen stops the reclaiming, until it is gone ----

static void open_context_inline(void)
{
    if (inline_syscall(SYS_io_setup, BLOCKS, (long)&context, 0, 0) < 0)
        skip("no native AIO");
    open_pipe();
}

static void open_ring_inline(void)
{
    map_ring(inline_syscall(SYS_io_uring_setup, BLOCKS, (long)&layout, 0, 0));
}

static void by_inline_enter(void *block, int index)
{
    submit(poll_for(block), true);
}

static void expect_refusals(const struct holder *holder)
{
    holder->open();
    give_blocks(holder, 0, BLOCKS);
    scrub();
    for (int cycles = 0; cycles < CYCLES_HELD; cycles++)
        CHECK(gleaner_collect() == GLEANER_FAILED && figures().reclaimed_bytes == 0);
    holder->release();
    expect_reclaimed(BLOCKS);
}

static const struct holder holders[] = {
    {"aio_reaped", open_context, by_aio_poll, by_getevents, NULL},
    {"aio_destroyed", open_context, by_aio_poll, NULL, destroy_context},
    {"ring_reaped", open_ring, by_user_data, reap, NULL},
    {"ring_closed", open_ring, by_user_data, NULL, close_ring},
    {"ring_read_buffer", open_ring, as_read_buffer, NULL, finish_reads},
    {"ring_registered_buffer", open_ring, as_registered_buffer, NULL, unregister_buffers},
    {"ring_updated_buffer", open_ring, as_updated_buffer, NULL, unregister_buffers},
    {"ring_file_tag", open_ring, as_file_tag, unregister_and_reap, NULL},
    {"aio_write", open_context_and_pair, by_aio_write, read_pointer, NULL},
    {"ring_write", open_ring_and_pair, by_ring_write, read_pointer, NULL},
    {"unseen_aio", open_context_inline, by_aio_poll, NULL, destroy_context},
    {"unseen_ring", open_ring_inline, by_inline_enter, NULL, close_ring},
    {"unseen_submission", open_ring, by_inline_enter, NULL, close_ring},
};

static void run(const struct holder *holder)
{
    (strncmp(holder->name, "unseen", 6) ? hold_and_release : expect_refusals)(holder);
}

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
