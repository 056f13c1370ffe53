// Contends on a priority-inheriting mutex and a condition variable in the heap, as
// PulseAudio and JACK do. The kernel itself writes the owner into such a mutex.
#include "case.h"

static struct monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int inside;
} * monitor;

static void enter_and_leave(void)
{
    CHECK(pthread_mutex_lock(&monitor->mutex) == 0);
    CHECK(monitor->inside++ == 0);
    usleep(100);
    monitor->inside--;
    CHECK(pthread_cond_signal(&monitor->changed) == 0);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec = deadline.tv_nsec < 999000000 ? deadline.tv_nsec + 500000 : 999999999;
    int result = pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &deadline);
    CHECK(result == 0 || result == ETIMEDOUT);
    CHECK(pthread_mutex_unlock(&monitor->mutex) == 0);
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    monitor = allocate_zeroed(sizeof *monitor);
    if (pthread_mutex_init(&monitor->mutex, &attributes) != 0)
        skip("no priority-inheriting futexes");
    CHECK(pthread_cond_init(&monitor->changed, NULL) == 0);
    REPEAT_WHILE_CHURNING(enter_and_leave, enter_and_leave, enter_and_leave);
}
