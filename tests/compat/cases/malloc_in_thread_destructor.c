// Allocates in pthread key destructors, through every round that glibc runs them,
// as per-thread loggers that flush when their thread ends do.
#include "case.h"

enum { THREADS = 8, AT_ONCE = 2, ID = 3 };
static pthread_key_t key;
static __thread int rounds;
static volatile int flushes;

static void flush(void *state)
{
    churn_with_locals(LEAK_BYTES / THREADS / PTHREAD_DESTRUCTOR_ITERATIONS);
    CHECK(canary_intact(state, ID));
    increment(&flushes);
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS)
        CHECK(pthread_setspecific(key, state) == 0);
}

static void *worker(void *unused)
{
    CHECK(pthread_setspecific(key, canary_new(ID)) == 0);
    return NULL;
}

int main(void)
{
    CHECK(pthread_key_create(&key, flush) == 0);
    for (int i = 0; i < THREADS; i += AT_ONCE) {
        pthread_t first = start_thread(worker, NULL), second = start_thread(worker, NULL);
        join_thread(first);
        join_thread(second);
    }
    CHECK(flushes == THREADS * PTHREAD_DESTRUCTOR_ITERATIONS);
}
