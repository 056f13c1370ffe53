// The receiver of a message reuses its header and vector before sendmsg has returned.
#include "case.h"
#include <sys/socket.h>

static struct msghdr header;
static struct iovec part;
static volatile int received;

static void receive(int number)
{
    void *wild = (void *)0x5550000;
    if (received % 2)
        header.msg_iov = wild;
    part.iov_base = wild;
    received++;
}

int main(void)
{
    int ends[2];
    char text[64] = "hello";
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    set_handler(SIGIO, receive);
    CHECK(fcntl(ends[1], F_SETOWN, getpid()) == 0 && fcntl(ends[1], F_SETFL, O_ASYNC) == 0);
    for (int sent = 0; sent < 4; sent++) {
        part = (struct iovec){text, sizeof text};
        header = (struct msghdr){.msg_iov = &part, .msg_iovlen = 1};
        CHECK(sendmsg(ends[0], &header, 0) == sizeof text && received == sent + 1);
    }
    churn_with_locals(LEAK_BYTES);
}
