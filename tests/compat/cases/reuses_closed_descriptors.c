// Closes every descriptor above 2, reuses the numbers for sockets with data waiting,
// and goes on allocating. Nobody else may read, write or close them.
#include "case.h"
#include <sys/socket.h>

int main(void)
{
    int ends[16][2];
    char bytes[8];
    ballast_build();
    churn_with_locals(LEAK_BYTES / 2);
    closefrom(3);
    for (size_t i = 0; i < COUNT(ends); i++) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[i]) == 0);
        CHECK(write(ends[i][0], "ping", 4) == 4 && write(ends[i][1], "pong", 4) == 4);
    }
    churn_with_locals(LEAK_BYTES / 2);
    for (size_t i = 0; i < COUNT(ends); i++) {
        CHECK(read(ends[i][1], bytes, sizeof bytes) == 4 && !memcmp(bytes, "ping", 4));
        CHECK(read(ends[i][0], bytes, sizeof bytes) == 4 && !memcmp(bytes, "pong", 4));
    }
}
