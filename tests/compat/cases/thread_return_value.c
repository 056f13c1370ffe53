// Threads return a block and are joined only much later, as in fork-join tools
// that start every worker first and gather the results at the end.
#include "case.h"

static volatile int finished;

static NOINLINE void *compute(size_t id)
{
    return stow(canary_new(id));
}

static void *worker(void *id)
{
    void *result = compute((size_t)id);
    scrub();
    increment(&finished);
    if ((size_t)id % 2)
        pthread_exit(result);
    return result;
}

int main(void)
{
    pthread_t threads[CANARIES];
    for (size_t i = 0; i < CANARIES; i++)
        threads[i] = start_thread(worker, (void *)i);
    wait_for(&finished, CANARIES);
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++)
        CHECK_KEPT(canary_intact(unstow(join_thread(threads[i])), i));
}
