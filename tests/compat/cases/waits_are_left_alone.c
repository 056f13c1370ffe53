// Blocking calls that cannot be taken up again once a signal has ended them: each returns exactly
// what it would without a collector. Some begin before the first cycle, and some between cycles.
// only-mode: park
// not-barrier: mprotect
#include "timeouts.h"
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

static char bytes[MIB];

static void *write_later(void *fd)
{
    usleep(TIMEOUT_MS * 1000);
    CHECK(write((int)(intptr_t)fd, bytes, 6) == 6);
    return NULL;
}

static pthread_t start_late_writer(int fd)
{
    return start_thread(write_later, (void *)(intptr_t)fd);
}

static void read_from_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    char name[64], text[16];
    if (master < 0)
        return;
    CHECK(unlockpt(master) == 0 && ptsname_r(master, name, sizeof name) == 0);
    int terminal = open(name, O_RDWR | O_NOCTTY);
    struct termios settings;
    CHECK(tcgetattr(terminal, &settings) == 0);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 8;
    settings.c_cc[VTIME] = 100; // so that the kernel takes the first bytes at once
    CHECK(tcsetattr(terminal, TCSANOW, &settings) == 0 && write(master, bytes, 2) == 2);
    pthread_t writer = start_late_writer(master);
    CHECK(read(terminal, text, sizeof text) == 8);
    join_thread(writer);
}

static void send_messages(void)
{
    int ends[2];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    struct mmsghdr messages[] = {{.msg_hdr = message}, {.msg_hdr = message}};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pthread_t reader = start_thread(drain_later, (void *)(intptr_t)ends[1]);
    CHECK(sendmmsg(ends[0], messages, 2, 0) == 2 && messages[1].msg_len == sizeof bytes);
    close(ends[0]);
    join_thread(reader);
}

static void receive_all_with_control(void)
{
    int ends[2];
    char control[64];
    struct iovec part = {cold_buffer(), 8};
    struct msghdr message = {NULL, 0, &part, 1, control, sizeof control, 0};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], bytes, 2) == 2);
    pthread_t writer = start_late_writer(ends[1]);
    CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == 8);
    join_thread(writer);
}

static void wait_for_events_with_timeout(void)
{
    aio_context_t context = 0;
    int ends[2];
    if (syscall(SYS_io_setup, 2, &context) < 0)
        return;
    CHECK(pipe(ends) == 0);
    struct iocb at_once = {
        .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = ends[1], .aio_buf = POLLOUT};
    struct iocb later = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = ends[0], .aio_buf = POLLIN};
    struct io_event events[2];
    CHECK(syscall(SYS_io_submit, context, 2, (struct iocb *[]){&at_once, &later}) == 2);
    pthread_t writer = start_late_writer(ends[1]);
    CHECK(syscall(SYS_io_getevents, context, 2, 2, events, &(struct timespec){60, 0}) == 2);
    join_thread(writer);
}

struct closing {
    int ends[2], reader;
};

static bool is_in_read(int tid)
{
    char path[64], text[2] = {0};
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    int fd = open(path, O_RDONLY);
    CHECK(read(fd, text, 2) == 2 && close(fd) == 0);
    return text[0] == '0' && text[1] == ' ';
}

static void *close_under_reader(void *argument)
{
    struct closing *closing = argument;
    while (!is_in_read(closing->reader))
        usleep(100);
    CHECK(close(closing->ends[0]) == 0);
    return write_later((void *)(intptr_t)closing->ends[1]);
}

static void read_while_closed(void)
{
    struct closing closing = {.reader = (int)syscall(SYS_gettid)};
    CHECK(pipe(closing.ends) == 0);
    pthread_t closer = start_thread(close_under_reader, &closing);
    CHECK(read(closing.ends[0], cold_buffer(), 8) == 6);
    join_thread(closer);
}

static volatile int draining;

static void *announce_and_drain(void *fd)
{
    usleep(TIMEOUT_MS * 1000);
    increment(&draining);
    return drain_later(fd);
}

static void close_and_linger(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, name, sizeof address) < 0)
        return;
    CHECK(listen(listener, 1) == 0 && getsockname(listener, name, &(socklen_t){16}) == 0);
    CHECK(connect(fd, name, sizeof address) == 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 60}, 8) == 0);
    while (send(fd, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
    draining = 0;
    pthread_t reader = start_thread(announce_and_drain, (void *)(intptr_t)accept(listener, 0, 0));
    CHECK(close(fd) == 0 && draining);
    join_thread(reader);
}

static void time_out_under_stdio(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, TIMEOUT_TIMEVAL, 16) == 0);
    FILE *stream = fdopen(ends[0], "r");
    CHECK_TIMES_OUT(getc(stream) == EOF && errno == EAGAIN);
}

int main(void)
{
    CALL_WHILE_CHURNING(read_from_terminal, send_messages, receive_all_with_control,
                        wait_for_events_with_timeout, read_while_closed, close_and_linger,
                        time_out_under_stdio);
}
