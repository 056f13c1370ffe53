// Receives datagrams into heap buffers, as syslogd and DNS servers do. A receive
// that fails has already consumed its datagram, so it cannot simply be retried.
#include "case.h"
#include <sys/socket.h>

static int ends[2];

static void exchange(void)
{
    static char sent[PAGE];
    memset(sent, sent[0] + 1, PAGE);

    char *buffer = cold_buffer();
    CHECK(send(ends[1], sent, PAGE, 0) == PAGE);
    CHECK(recvfrom(ends[0], buffer, PAGE, MSG_DONTWAIT, NULL, NULL) == PAGE);
    CHECK(memcmp(buffer, sent, PAGE) == 0);

    struct iovec part = {cold_buffer(), PAGE};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    CHECK(send(ends[1], sent, PAGE, 0) == PAGE);
    CHECK(recvmsg(ends[0], &message, MSG_DONTWAIT) == PAGE);
    CHECK(memcmp(part.iov_base, sent, PAGE) == 0);
}

int main(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    REPEAT_WHILE_CHURNING(exchange);
}
