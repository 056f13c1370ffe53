// Pointers inside messages that wait in the kernel.
// flags: -lrt
#include "channels.h"
#include <mqueue.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <ucontext.h>

#define BULK_BYTES (160 * KIB)

static char bulk[BULK_BYTES];
static int queue, counters[BLOCKS], inlet[2];

// ---- Other channels ----

static void open_packet_pair(void)
{
    open_pair(SOCK_SEQPACKET);
}

static void open_pair_beside_unread_one(void)
{
    open_stream_pair();
    CHECK(write(ends[WRITER], "x", 1) == 1);
    open_stream_pair();
}

static void open_wide_pipe(void)
{
    open_pipe();
    if (fcntl(ends[WRITER], F_SETPIPE_SZ, MIB) < 0)
        skip("pipes cannot be enlarged");
}

// With this many descriptors, the surveys rest after a cycle.
static void open_pipes_in_crowd(void)
{
    open_pipe();
    CHECK(pipe(inlet) == 0);
    for (int i = 0; i < 600; i++)
        CHECK(eventfd(0, 0) >= 0);
    collect();
}

static void outlast_rest(void)
{
    usleep(300000);
}

// The kernel picks an abstract name, and the messages wait for a connection that is not accepted.
static void open_listener(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    queue = socket(AF_UNIX, SOCK_STREAM, 0);
    ends[WRITER] = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(queue, (void *)&address, sizeof address.sun_family) == 0 && listen(queue, 1) == 0);
    CHECK(getsockname(queue, (void *)&address, &size) == 0);
    CHECK(connect(ends[WRITER], (void *)&address, size) == 0);
}

static void *accept_and_read(void)
{
    if (!ends[READER])
        ends[READER] = accept(queue, NULL, NULL);
    return read_pointer();
}

// Returns a new datagram socket, to which the writer now sends.
static int connect_anew(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int reader = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(bind(reader, (void *)&address, sizeof address.sun_family) == 0);
    CHECK(getsockname(reader, (void *)&address, &size) == 0);
    CHECK(connect(ends[WRITER], (void *)&address, size) == 0);
    return reader;
}

static void open_named_datagrams(void)
{
    ends[WRITER] = socket(AF_UNIX, SOCK_DGRAM, 0);
    ends[READER] = connect_anew();
}

// ---- Other calls ----

static void by_writev(void *block, int index)
{
    struct iovec parts[] = {{NULL, 0}, {&block, sizeof block}};
    CHECK(writev(ends[WRITER], parts, 2) == sizeof block);
}

static void in_three_parts(void *block, int index)
{
    char pieces[3][8] = {{0}};
    memcpy(pieces[0], &block, 3);
    memcpy(pieces[1], (char *)&block + 3, 1);
    memcpy(pieces[2], (char *)&block + 4, 4);
    struct iovec parts[] = {{pieces[0], 3}, {pieces[1], 1}, {pieces[2], 4}};
    CHECK(writev(ends[WRITER], parts, 3) == sizeof block);
}

static void in_two_calls(void *block, int index)
{
    size_t first = 2 + (size_t)index, rest = sizeof block - first;
    CHECK(write(ends[WRITER], &block, first) == first);
    CHECK(send(ends[WRITER], (char *)&block + first, rest, 0) == rest);
}

static void by_pwritev2(void *block, int index)
{
    CHECK(pwritev2(ends[WRITER], &(struct iovec){&block, sizeof block}, 1, -1, 0) == sizeof block);
}

static void by_send(void *block, int index)
{
    CHECK(send(ends[WRITER], &block, sizeof block, 0) == sizeof block);
}

static void by_sendto(void *block, int index)
{
    CHECK(sendto(ends[WRITER], &block, sizeof block, 0, NULL, 0) == sizeof block);
}

static void by_sendmsg(void *block, int index)
{
    struct msghdr header = {.msg_iov = &(struct iovec){&block, sizeof block}, .msg_iovlen = 1};
    CHECK(sendmsg(ends[WRITER], &header, 0) == sizeof block);
}

static void by_sendmmsg(void *block, int index)
{
    struct mmsghdr message = {
        .msg_hdr = {.msg_iov = &(struct iovec){&block, sizeof block}, .msg_iovlen = 1}};
    CHECK(sendmmsg(ends[WRITER], &message, 1, 0) == 1);
}

static void by_syscall(void *block, int index)
{
    CHECK(syscall(SYS_write, ends[WRITER], &block, sizeof block) == sizeof block);
}

static void by_inline_call(void *block, int index)
{
    CHECK(inline_syscall(SYS_write, ends[WRITER], (long)&block, sizeof block, 0) == sizeof block);
}

static void by_splice(void *block, int index)
{
    int first[2];
    CHECK(pipe(first) == 0 && write(first[WRITER], &block, sizeof block) == sizeof block);
    CHECK(splice(first[READER], NULL, ends[WRITER], NULL, sizeof block, 0) == sizeof block);
    CHECK(close(first[READER]) == 0 && close(first[WRITER]) == 0);
}

static void through_inlet(void *block, int index)
{
    CHECK(write(inlet[WRITER], &block, sizeof block) == sizeof block);
    CHECK(splice(inlet[READER], NULL, ends[WRITER], NULL, sizeof block, 0) == sizeof block);
}

// The pipe refers to the block's own page.
static void by_vmsplice(void *block, int index)
{
    CHECK(vmsplice(ends[WRITER], &(struct iovec){block, 64}, 1, 0) == 64);
}

// Then the socket does, though the pipe is gone.
static void as_spliced_pages(void *block, int index)
{
    int first[2];
    CHECK(pipe(first) == 0 && vmsplice(first[WRITER], &(struct iovec){block, 64}, 1, 0) == 64);
    CHECK(splice(first[READER], NULL, ends[WRITER], NULL, 64, 0) == 64);
    CHECK(close(first[READER]) == 0 && close(first[WRITER]) == 0);
}

// ---- Other messages ----

struct __attribute__((packed)) command {
    char verb[3];
    uintptr_t tagged;
};

static void packed_and_tagged(void *block, int index)
{
    struct command command = {"go", (uintptr_t)block | (uintptr_t)0xbeef << 48 | 1};
    CHECK(write(ends[WRITER], &command, sizeof command) == sizeof command);
}

static void *read_command(void)
{
    struct command command;
    CHECK(read(ends[READER], &command, sizeof command) == sizeof command);
    return (void *)(command.tagged << 16 >> 17 << 1);
}

static void *read_in_two_steps(void)
{
    static bool began;
    if (began)
        return read_pointer();
    began = true;
    char *pieces = allocate(sizeof(void *));
    CHECK(read(ends[READER], pieces, 3) == 3);
    expect_reclaimed(0);
    CHECK(read(ends[READER], pieces + 3, 5) == 5);
    void *block = *(void **)pieces;
    explicit_bzero(pieces, sizeof block);
    free(pieces);
    return block;
}

static void in_bulk(void *block, int index)
{
    memcpy(bulk + BULK_BYTES / 2, &block, sizeof block);
    CHECK(write(ends[WRITER], bulk, BULK_BYTES) == BULK_BYTES);
    memset(bulk, 0, BULK_BYTES);
}

static void *read_bulk(void)
{
    void *block;
    CHECK(read(ends[READER], bulk, BULK_BYTES) == BULK_BYTES);
    memcpy(&block, bulk + BULK_BYTES / 2, sizeof block);
    memset(bulk, 0, BULK_BYTES);
    return block;
}

// ---- Other senders ----

static void then_close(void *block, int index)
{
    by_write(block, index);
    if (index == BLOCKS - 1)
        CHECK(close(ends[WRITER]) == 0);
}

static void then_renumber(void *block, int index)
{
    by_write(block, index);
    for (int end = READER; end <= WRITER; end++) {
        int moved = dup(ends[end]);
        CHECK(moved >= 0 && dup2(STDERR_FILENO, ends[end]) >= 0);
        ends[end] = moved;
    }
}

// A quicker reader takes many later messages.
static void then_reconnect(void *block, int index)
{
    by_write(block, index);
    if (index < BLOCKS - 1)
        return;
    int reader = connect_anew();
    void *other = allocate(1);
    for (int i = 0; i < 16 * BLOCKS; i++) {
        by_write(other, 0);
        CHECK(read(reader, &other, sizeof other) == sizeof other);
    }
}

static void *volatile parcel;

static void send_parcel(int unused)
{
    by_write(parcel, 0);
    parcel = NULL;
}

static void from_handler(void *block, int index)
{
    parcel = block;
    set_handler(SIGUSR1, send_parcel);
    CHECK(raise(SIGUSR1) == 0);
}

static void from_heap_stack(void *block, int index)
{
    ucontext_t caller, coroutine;
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = allocate(64 * KIB), .ss_size = 64 * KIB};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, (void (*)(void))send_parcel, 1, 0);
    parcel = block;
    CHECK(swapcontext(&caller, &coroutine) == 0);
    free(coroutine.uc_stack.ss_sp);
}

// ---- Counters and queues ----

static void by_eventfd(void *block, int index)
{
    counters[index] = eventfd(0, 0);
    CHECK(eventfd_write(counters[index], (uintptr_t)block) == 0);
}

static void *read_eventfd(void)
{
    static int next;
    ends[READER] = counters[next++];
    return read_pointer();
}

static void open_posix_queue(void)
{
    char name[32];
    snprintf(name, sizeof name, "/gleaner-held-%d", getpid());
    struct mq_attr limits = {.mq_maxmsg = BLOCKS, .mq_msgsize = sizeof(void *)};
    if ((queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &limits)) < 0)
        skip("no POSIX message queues");
    mq_unlink(name);
}

static void by_mq_send(void *block, int index)
{
    CHECK(mq_send(queue, (char *)&block, sizeof block, (unsigned)index) == 0);
}

static void *by_mq_receive(void)
{
    void *block;
    CHECK(mq_receive(queue, (char *)&block, sizeof block, NULL) == sizeof block);
    return block;
}

static void close_posix_queue(void)
{
    CHECK(mq_close(queue) == 0);
}

struct typed {
    long type;
    void *block;
};

static void open_sysv_queue(void)
{
    if ((queue = msgget(IPC_PRIVATE, 0600)) < 0)
        skip("no System V message queues");
}

static void by_msgsnd(void *block, int index)
{
    CHECK(msgsnd(queue, &(struct typed){1 + index % 2, block}, sizeof block, 0) == 0);
}

static void *by_msgrcv(void)
{
    struct typed message;
    CHECK(msgrcv(queue, &message, sizeof message.block, 0, 0) == sizeof message.block);
    return message.block;
}

static void remove_sysv_queue(void)
{
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
}

static const struct holder holders[] = {
    {"pipe_write", open_pipe, by_write, read_pointer, NULL},
    {"pipe_writev", open_pipe, by_writev, read_pointer, NULL},
    {"pipe_stdio", open_pipe, by_stdio, read_pointer, NULL},
    {"pipe_inline", open_pipe, by_inline_call, read_pointer, NULL},
    {"pipe_splice", open_pipe, by_splice, read_pointer, NULL},
    {"pipe_splice_in_crowd", open_pipes_in_crowd, through_inlet, read_pointer, outlast_rest},
    {"pipe_vmsplice", open_pipe, by_vmsplice, NULL, close_ends},
    {"pipe_bulk", open_wide_pipe, in_bulk, read_bulk, NULL},
    {"pipe_half_read", open_pipe, by_write, read_in_two_steps, NULL},
    {"pipe_closed", open_pipe, by_write, NULL, close_ends},
    {"pipe_writer_closed", open_pipe, then_close, read_pointer, NULL},
    {"pipe_renumbered", open_pipe, then_renumber, read_pointer, NULL},
    {"stream_send", open_stream_pair, by_send, read_pointer, NULL},
    {"stream_stdio", open_stream_pair, by_stdio, read_pointer, NULL},
    {"stream_inline", open_stream_pair, by_inline_call, read_pointer, NULL},
    {"stream_closed", open_stream_pair, by_write, NULL, close_ends},
    {"stream_beside_unread", open_pair_beside_unread_one, then_close, read_pointer, NULL},
    {"stream_not_accepted", open_listener, then_close, accept_and_read, NULL},
    {"stream_in_two_calls", open_listener, in_two_calls, accept_and_read, NULL},
    {"datagram_pwritev2", open_datagram_pair, by_pwritev2, read_pointer, NULL},
    {"datagram_sendto", open_datagram_pair, by_sendto, read_pointer, NULL},
    {"datagram_sendmmsg", open_datagram_pair, by_sendmmsg, read_pointer, NULL},
    {"datagram_syscall", open_datagram_pair, by_syscall, read_pointer, NULL},
    {"datagram_in_parts", open_datagram_pair, in_three_parts, read_pointer, NULL},
    {"datagram_packed", open_datagram_pair, packed_and_tagged, read_command, NULL},
    {"datagram_writer_closed", open_datagram_pair, then_close, read_pointer, NULL},
    {"datagram_renumbered", open_datagram_pair, then_renumber, read_pointer, NULL},
    {"datagram_reconnected", open_named_datagrams, then_reconnect, read_pointer, NULL},
    {"datagram_from_handler", open_datagram_pair, from_handler, read_pointer, NULL},
    {"datagram_from_heap_stack", open_datagram_pair, from_heap_stack, read_pointer, NULL},
    {"packet_sendmsg", open_packet_pair, by_sendmsg, read_pointer, NULL},
    {"packet_splice", open_packet_pair, by_splice, read_pointer, NULL},
    {"stream_pages_kept", open_stream_pair, as_spliced_pages, NULL, NULL},
    {"eventfd", NULL, by_eventfd, read_eventfd, NULL},
    {"posix_queue", open_posix_queue, by_mq_send, by_mq_receive, NULL},
    {"posix_queue_closed", open_posix_queue, by_mq_send, by_mq_receive, close_posix_queue},
    {"sysv_queue", open_sysv_queue, by_msgsnd, by_msgrcv, remove_sysv_queue},
};

static void run(const struct holder *holder)
{
    (holder->take || holder->release ? hold_and_release : hold)(holder);
}

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
