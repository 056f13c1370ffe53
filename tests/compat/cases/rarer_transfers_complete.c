// Calls that a signal would end early with a count: each must finish, or at least lose nothing.
#include "timeouts.h"
#include <sys/socket.h>

static char bytes[2 * MIB];

static void copy_file(void)
{
    int from = memfd_create("from", 0), to = memfd_create("to", 0);
    CHECK(write(from, bytes, sizeof bytes) == sizeof bytes);
    for (double start = now_ms(); now_ms() - start < TIMEOUT_MS;)
        CHECK(copy_file_range(from, &(off_t){0}, to, &(off_t){0}, sizeof bytes, 0) == sizeof bytes);
}

static void send_messages(void)
{
    int ends[2];
    struct iovec part = {bytes, sizeof bytes};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    struct mmsghdr messages[] = {{.msg_hdr = message}, {.msg_hdr = message}};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pthread_t reader = start_thread(drain_later, (void *)(intptr_t)ends[1]);
    int sent = sendmmsg(ends[0], messages, 2, 0);
    CHECK(sent == 1 || (sent == 2 && messages[0].msg_len == sizeof bytes));
    close(ends[0]);
    join_thread(reader);
}

union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void *send_descriptor_later(void *fd)
{
    union one_descriptor control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {NULL, 0, &(struct iovec){bytes, 1}, 1, &control, sizeof control, 0};
    usleep(TIMEOUT_MS * 1000);
    CHECK(sendmsg((int)(intptr_t)fd, &message, 0) == 1);
    return NULL;
}

static void receive_descriptor(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], bytes, 1) == 1);
    pthread_t sender = start_thread(send_descriptor_later, (void *)(intptr_t)ends[1]);
    union one_descriptor control;
    struct msghdr message;
    char text[2];
    struct iovec part = {text, sizeof text};
    for (ssize_t got; part.iov_len; part.iov_len -= (size_t)got) {
        message = (struct msghdr){NULL, 0, &part, 1, &control, sizeof control, 0};
        CHECK((got = recvmsg(ends[0], &message, MSG_WAITALL)) > 0);
    }
    CHECK(message.msg_controllen == sizeof control);
    join_thread(sender);
}

int main(void)
{
    CALL_WHILE_CHURNING(copy_file, send_messages, receive_descriptor);
}
