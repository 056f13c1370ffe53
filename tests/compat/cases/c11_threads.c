// Starts its workers with thrd_create, as Mesa does. glibc does not route that
// through the public pthread_create.
#include "case.h"
#include <threads.h>

enum { WORKERS = 4 };

static int worker(void *unused)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    churn(LEAK_BYTES / WORKERS);
    check_canaries(locals, CANARIES);
    return 42;
}

int main(void)
{
    thrd_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        CHECK(thrd_create(&threads[i], worker, NULL) == thrd_success);
    for (int i = 0; i < WORKERS; i++) {
        int result;
        CHECK(thrd_join(threads[i], &result) == thrd_success && result == 42);
    }
}
