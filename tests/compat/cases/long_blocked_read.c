// Threads sit in read() on heap buffers for a long time before data arrives, as the
// idle connections of a thread-per-client server such as MySQL do.
#include "case.h"

enum { CLIENTS = 32 };
static int pipes[CLIENTS][2];

static void *serve(void *client)
{
    char *buffer = allocate(PAGE);
    CHECK(read(pipes[(size_t)client][0], buffer, PAGE) == PAGE);
    CHECK(is_filled(buffer, (size_t)client, PAGE));
    return NULL;
}

int main(void)
{
    pthread_t threads[CLIENTS];
    char message[PAGE];
    for (size_t i = 0; i < CLIENTS; i++) {
        CHECK(pipe(pipes[i]) == 0);
        threads[i] = start_thread(serve, (void *)i);
    }
    ballast_build();
    for (size_t i = 0; i < CLIENTS; i++) {
        churn(LEAK_BYTES / CLIENTS);
        CHECK(write(pipes[i][1], memset(message, i, PAGE), PAGE) == PAGE);
        join_thread(threads[i]);
    }
    ballast_check();
}
