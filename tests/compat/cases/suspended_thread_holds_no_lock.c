// Suspends an allocating thread with a real-time signal and allocates meanwhile, as a sampling
// profiler does. The signals carry serial numbers, and arrive in order.
#include "case.h"

static sem_t suspended, resumed;
static volatile int arrivals, stopping;

static void suspend(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    CHECK(number == SIGRTMIN && info->si_value.sival_int == arrivals);
    increment(&arrivals);
    if (info->si_value.sival_int % 3 == 2)
        CHECK(sem_post(&suspended) == 0 && TEMP_FAILURE_RETRY(sem_wait(&resumed)) == 0);
    errno = saved_errno;
}

static void *work(void *unused)
{
    while (!stopping)
        free(allocate(256 * KIB));
    return NULL;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = suspend, .sa_flags = SA_SIGINFO};
    CHECK(sem_init(&suspended, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0);
    CHECK(sigaction(SIGRTMIN, &action, NULL) == 0);
    mallopt(M_MMAP_THRESHOLD, 128 * KIB); // so that glibc takes no shared lock either
    pthread_t worker = start_thread(work, NULL);
    usleep(10000);
    for (int sent = 0; sent < 3 * (int)(LEAK_BYTES / MIB); usleep(100)) {
        for (int i = 0; i < 3; i++)
            CHECK(pthread_sigqueue(worker, SIGRTMIN, (union sigval){.sival_int = sent++}) == 0);
        CHECK(sem_wait(&suspended) == 0);
        churn(MIB);
        CHECK(sem_post(&resumed) == 0);
    }
    stopping = 1;
    join_thread(worker);
}
