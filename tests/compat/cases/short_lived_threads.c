// Starts thousands of threads that each allocate a little and end, half of them
// detached, as thread-per-request servers such as stunnel do.
#include "case.h"

enum { THREADS = 4096, AT_ONCE = 8 };
static volatile int finished;

static void *serve(void *unused)
{
    churn_with_locals(LEAK_BYTES / THREADS);
    increment(&finished);
    return NULL;
}

int main(void)
{
    ballast_build();
    for (int started = AT_ONCE; started <= THREADS; started += AT_ONCE) {
        pthread_t threads[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            threads[i] = start_thread(serve, NULL);
        for (int i = 0; i < AT_ONCE; i += 2) {
            CHECK(pthread_detach(threads[i]) == 0);
            join_thread(threads[i + 1]);
        }
        wait_for(&finished, started);
    }
    ballast_check();
}
