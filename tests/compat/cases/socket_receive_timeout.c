// Reads from a socket that has SO_RCVTIMEO, as hiredis and MySQL's client do. With
// a timeout set, the kernel never restarts an interrupted call.
#include "case.h"
#include <sys/socket.h>

static int ends[2];

static void call_recv(void)
{
    double start = now_ms();
    char byte;
    CHECK(recv(ends[0], &byte, 1, 0) == -1 && errno == EAGAIN);
    CHECK(now_ms() - start >= 30); // up to one clock tick short of the timeout
}

static void call_read(void)
{
    char byte;
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EAGAIN);
}

int main(void)
{
    struct timeval timeout = {0, 40000};
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    REPEAT_WHILE_CHURNING(call_recv, call_read);
}
