// 500 threads each take and free 64 small blocks once, and go idle. Nothing leaks until they end.
#include "cpu_budget.h"

enum { THREADS = 500 };

static pthread_barrier_t all;

static void *warm_up(void *unused)
{
    for (size_t i = 0; i < 64; i++)
        free(allocate_zeroed(16 + hash(i) % (16U << i % 12)));
    pthread_barrier_wait(&all);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(warm_up, NULL);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    check_cpu_time_below(2);
    churn(LEAK_BYTES);
}
