// Hands a block to pthread_create and forgets it, perhaps long before the thread
// first runs, as every thread-per-connection server does.
#include "case.h"

enum { ROUNDS = 32, THREADS = 16, ID = 2 };
static pthread_t threads[THREADS];
static volatile int rounds_done;
static int current_round;

static void *serve(void *request)
{
    wait_for(&rounds_done, current_round + 1);
    CHECK_KEPT(canary_intact(unstow(request), ID));
    return NULL;
}

static NOINLINE void dispatch(size_t i)
{
    threads[i] = start_thread(serve, stow(canary_new(ID)));
}

int main(void)
{
    for (current_round = 0; current_round < ROUNDS; current_round++) {
        for (size_t i = 0; i < THREADS; i++) {
            dispatch(i);
            scrub();
            churn(LEAK_BYTES / ROUNDS / THREADS);
        }
        increment(&rounds_done);
        for (size_t i = 0; i < THREADS; i++)
            join_thread(threads[i]);
    }
}
