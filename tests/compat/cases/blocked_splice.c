// One thread is blocked in splice, which keeps its pipe locked, while another allocates: first
// for want of input, then for want of room. The program ends with it blocked again.
#include "case.h"
#include <sys/socket.h>

static int ends[2], sockets[2];
static char bytes[PAGE];

static void *splice_in(void *unused)
{
    CHECK(splice(sockets[0], NULL, ends[1], NULL, PAGE, 0) == PAGE);
    return NULL;
}

static void *splice_out(void *unused)
{
    CHECK(splice(ends[0], NULL, sockets[0], NULL, PAGE, 0) == PAGE);
    return NULL;
}

static pthread_t block_for_room(void)
{
    while (send(sockets[0], bytes, PAGE, MSG_DONTWAIT) > 0)
        continue;
    pthread_t thread = start_thread(splice_out, NULL);
    usleep(20000);
    return thread;
}

int main(void)
{
    CHECK(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pthread_t thread = start_thread(splice_in, NULL);
    usleep(20000);
    churn_with_locals(FORK_LEAK_BYTES);
    CHECK(write(sockets[1], bytes, PAGE) == PAGE);
    join_thread(thread);

    thread = block_for_room();
    churn_with_locals(24 * MIB);
    while (recv(sockets[1], bytes, PAGE, MSG_DONTWAIT) > 0)
        continue;
    join_thread(thread);
    churn_with_locals(FORK_LEAK_BYTES);

    CHECK(write(ends[1], bytes, PAGE) == PAGE);
    block_for_room();
    churn_with_locals(24 * MIB);
}
