// Bounds accept, connect, send and recvmsg with socket timeouts, which makes the kernel refuse
// to restart them after any signal.
#include "timeouts.h"
#include <sys/socket.h>
#include <sys/un.h>

static int impatient(int fd)
{
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, TIMEOUT_TIMEVAL, sizeof(struct timeval)) == 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, TIMEOUT_TIMEVAL, sizeof(struct timeval)) == 0);
    return fd;
}

// Listens on an address that the kernel picks, with room for one connection.
static int listener(struct sockaddr_un *address, socklen_t *length)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    *length = sizeof *address;
    CHECK(bind(fd, (struct sockaddr *)address, sizeof(sa_family_t)) == 0 && listen(fd, 0) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)address, length) == 0);
    return fd;
}

static void call_accept(void)
{
    struct sockaddr_un address;
    socklen_t length;
    int fd = impatient(listener(&address, &length));
    CHECK_TIMES_OUT(accept(fd, NULL, NULL) == -1 && errno == EAGAIN);
    CHECK_TIMES_OUT(accept4(fd, NULL, NULL, SOCK_CLOEXEC) == -1 && errno == EAGAIN);
}

static void call_connect(void)
{
    struct sockaddr_un address;
    socklen_t length;
    listener(&address, &length);
    CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, length) == 0);
    int fd = impatient(socket(AF_UNIX, SOCK_STREAM, 0));
    CHECK_TIMES_OUT(connect(fd, (struct sockaddr *)&address, length) == -1 && errno == EAGAIN);
}

static void call_send_and_recvmsg(void)
{
    int ends[2];
    struct iovec part = {cold_buffer(), PAGE};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    int fd = impatient(ends[0]);
    CHECK_TIMES_OUT(recvmsg(fd, &message, 0) == -1 && errno == EAGAIN);
    while (send(fd, part.iov_base, PAGE, MSG_DONTWAIT) > 0)
        continue;
    CHECK_TIMES_OUT(send(fd, part.iov_base, PAGE, 0) == -1 && errno == EAGAIN);
}

int main(void)
{
    CALL_WHILE_CHURNING(call_accept, call_connect, call_send_and_recvmsg);
}
