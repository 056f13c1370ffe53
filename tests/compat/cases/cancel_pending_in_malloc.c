// Allocates with a cancellation request pending, trusting that malloc is not a
// cancellation point, as compute loops that poll pthread_testcancel do.
#include "case.h"

static volatile int finished;

static void *worker(void *unused)
{
    CHECK(pthread_cancel(pthread_self()) == 0);
    churn_with_locals(LEAK_BYTES);
    increment(&finished);
    pthread_testcancel();
    return NULL;
}

int main(void)
{
    ballast_build();
    CHECK(join_thread(start_thread(worker, NULL)) == PTHREAD_CANCELED && finished);
    ballast_check();
}
