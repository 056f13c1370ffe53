// Threads end while they hold robust mutexes in the heap. The kernel marks each one as the
// thread exits, outside any call that names it.
#include "case.h"

static void *lock_and_exit(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    usleep(3000);
    return NULL;
}

static void inherit_mutex(void)
{
    pthread_mutex_t *mutex = cold_buffer();
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);
    join_thread(start_thread(lock_and_exit, mutex));
    CHECK(pthread_mutex_trylock(mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
    CHECK(pthread_mutex_destroy(mutex) == 0);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(inherit_mutex, inherit_mutex);
}
