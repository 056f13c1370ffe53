// Sends and receives batches of datagrams with the headers, vectors, buffers and control data
// all in separate heap blocks, as QUIC and DNS servers do.
#include "case.h"
#include <sys/socket.h>

enum { BATCH = 4, LENGTH = 1000 };
static int ends[2];

static struct mmsghdr *make_batch(int byte)
{
    struct mmsghdr *batch = cold_buffer();
    for (size_t i = 0; i < BATCH; i++) {
        struct iovec *part = cold_buffer();
        *part = (struct iovec){memset(cold_buffer(), byte, LENGTH), LENGTH};
        batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = part, .msg_iovlen = 1}};
    }
    return batch;
}

static void transfer(void)
{
    struct mmsghdr *sent = make_batch('s'), *received = make_batch(0);
    for (size_t i = 0; i < BATCH; i++) {
        received[i].msg_hdr.msg_control = cold_buffer();
        received[i].msg_hdr.msg_controllen = PAGE;
    }
    usleep(1000); // lets what was just written go cold
    CHECK(sendmmsg(ends[1], sent, BATCH, 0) == BATCH);
    CHECK(recvmmsg(ends[0], received, BATCH, 0, NULL) == BATCH);
    for (size_t i = 0; i < BATCH; i++) {
        struct msghdr *header = &received[i].msg_hdr;
        CHECK(sent[i].msg_len == LENGTH && received[i].msg_len == LENGTH);
        CHECK(is_filled(header->msg_iov->iov_base, 's', LENGTH));
        CHECK(CMSG_FIRSTHDR(header) && CMSG_FIRSTHDR(header)->cmsg_type == SCM_CREDENTIALS);
    }
}

int main(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
    REPEAT_WHILE_CHURNING(transfer);
}
