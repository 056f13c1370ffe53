// Ends main with pthread_exit and expects the process to exit when the last worker
// does, as textbook pthread servers do.
#include "case.h"

enum { WORKERS = 2 };
static void *state[CANARIES];
static volatile int finished;

static void *worker(void *unused)
{
    churn_with_locals(LEAK_BYTES / 8 * 7 / WORKERS);
    check_canaries(state, CANARIES);
    increment(&finished);
    return NULL;
}

static void check_finished(void)
{
    CHECK(finished == WORKERS);
}

int main(void)
{
    CHECK(atexit(check_finished) == 0);
    plant_canaries(state, CANARIES);
    churn(LEAK_BYTES / 8);
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_detach(start_thread(worker, NULL)) == 0);
    pthread_exit(NULL);
}
