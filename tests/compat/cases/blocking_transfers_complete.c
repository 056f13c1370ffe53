// Trusts writev, send and sendmsg to send everything and MSG_WAITALL to receive everything, each
// byte once and in order, as programs that handle no signals may.
#include "case.h"
#include <sys/socket.h>
#include <sys/uio.h>

enum { TOTAL = MIB, PIECE = 32 * KIB };
static unsigned char pattern[TOTAL];
static int slow_reader[2], slow_writer[2];

static void *read_slowly(void *unused)
{
    static char piece[PIECE];
    ssize_t got;
    for (size_t at = 0; (got = recv(slow_reader[0], piece, PIECE, MSG_WAITALL)); at += PIECE) {
        CHECK(got == PIECE && memcmp(piece, pattern + at % TOTAL, PIECE) == 0);
        usleep(100);
    }
    return NULL;
}

static void *write_slowly(void *unused)
{
    for (size_t at = 0; send(slow_writer[1], pattern + at % TOTAL, PIECE, MSG_NOSIGNAL) == PIECE;
         at += PIECE)
        usleep(100);
    return NULL;
}

static void send_all(void)
{
    struct iovec parts[] = {{pattern, 1001},
                            {pattern + 1001, TOTAL / 2},
                            {pattern + 1001 + TOTAL / 2, TOTAL / 2 - 1001}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    CHECK(writev(slow_reader[1], parts, COUNT(parts)) == TOTAL);
    CHECK(sendmsg(slow_reader[1], &message, 0) == TOTAL);
    CHECK(send(slow_reader[1], pattern, TOTAL, 0) == TOTAL);
    CHECK(parts[0].iov_base == pattern && parts[1].iov_len == TOTAL / 2);
}

static void receive_all(void)
{
    char *buffer = allocate(TOTAL);
    CHECK(recv(slow_writer[0], buffer, TOTAL, MSG_WAITALL) == TOTAL);
    CHECK(memcmp(buffer, pattern, TOTAL) == 0);
    memset(buffer, 0, TOTAL);
    struct iovec parts[] = {{buffer, 777}, {buffer + 777, TOTAL - 777}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    CHECK(recvmsg(slow_writer[0], &message, MSG_WAITALL) == TOTAL);
    CHECK(memcmp(buffer, pattern, TOTAL) == 0);
    free(buffer);
}

int main(void)
{
    for (size_t i = 0; i < TOTAL; i++)
        pattern[i] = (unsigned char)hash(i);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, slow_reader) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, slow_writer) == 0);
    pthread_t reader = start_thread(read_slowly, NULL), writer = start_thread(write_slowly, NULL);
    REPEAT_WHILE_CHURNING(send_all, receive_all);
    CHECK(close(slow_reader[1]) == 0 && close(slow_writer[0]) == 0);
    join_thread(reader);
    join_thread(writer);
}
