#include <pthread.h>
#include <unistd.h>

static pthread_t worker;

static void *work(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int start_worker(void)
{
    return pthread_create(&worker, NULL, work, NULL);
}

__attribute__((destructor)) static void end_worker(void)
{
    pthread_cancel(worker);
    pthread_join(worker, NULL);
}
