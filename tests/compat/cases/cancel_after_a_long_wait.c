// The process's first pthread_cancel goes to a thread that has slept through several cycles. From
// glibc 2.41 on, the handler cancels only a thread that is inside glibc's own stub. A forked child
// does the same when it can start no further thread.
#include "case.h"

static sem_t never;

static void *wait_for_ever(void *unused)
{
    sem_wait(&never);
    return NULL;
}

static void *read_for_ever(void *unused)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    return (void *)read(ends[0], ends, 1);
}

static void prevent_threads(void)
{
    int (*set_default)(const pthread_attr_t *) = dlsym(RTLD_DEFAULT, "pthread_setattr_default_np");
    pthread_attr_t huge;
    CHECK(pthread_attr_init(&huge) == 0 && pthread_attr_setstacksize(&huge, MIB << 30) == 0);
    CHECK(!set_default || set_default(&huge) == 0);
}

int main(void)
{
    pid_t child = fork();
    CHECK(sem_init(&never, 0, 0) == 0);
    pthread_t threads[] = {start_thread(wait_for_ever, NULL), start_thread(read_for_ever, NULL)};
    churn(FORK_LEAK_BYTES);
    if (child == 0)
        prevent_threads();
    alarm(30);
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(pthread_cancel(threads[i]) == 0 && join_thread(threads[i]) == PTHREAD_CANCELED);
    CHECK(child == 0 || wait_status(child) == 0);
}
