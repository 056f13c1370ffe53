// A blocking read with SO_RCVLOWAT returns only once that many bytes have arrived.
#include "case.h"
#include <sys/socket.h>

static int ends[2];

static void *writer(void *unused)
{
    CHECK(write(ends[1], "ab", 2) == 2);
    usleep(50000);
    churn(LEAK_BYTES);
    CHECK(write(ends[1], "cdefgh", 6) == 6);
    return NULL;
}

int main(void)
{
    char bytes[8];
    int mark = sizeof bytes;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark) == 0);
    pthread_t thread = start_thread(writer, NULL);
    CHECK(read(ends[0], bytes, sizeof bytes) == sizeof bytes);
    join_thread(thread);
}
