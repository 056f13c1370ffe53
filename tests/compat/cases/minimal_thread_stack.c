// Allocates on threads with PTHREAD_STACK_MIN of stack, as programs written for
// small routers and glibc's own helper threads do.
#include "case.h"

enum { WORKERS = 4 };

static void *worker(void *unused)
{
    churn_with_locals(LEAK_BYTES / WORKERS);
    return NULL;
}

int main(void)
{
    pthread_t threads[WORKERS];
    pthread_attr_t tiny;
    ballast_build();
    CHECK(pthread_attr_init(&tiny) == 0 &&
          pthread_attr_setstacksize(&tiny, PTHREAD_STACK_MIN) == 0);
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&threads[i], &tiny, worker, NULL) == 0);
    for (int i = 0; i < WORKERS; i++)
        join_thread(threads[i]);
    ballast_check();
}
