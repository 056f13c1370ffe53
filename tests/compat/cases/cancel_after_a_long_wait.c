// The process's first pthread_cancel goes to a thread that has slept through several cycles.
// From glibc 2.41 on, the handler cancels only a thread that is inside glibc's own stub.
#include "case.h"

static int ends[2];

static void *reader(void *unused)
{
    char byte;
    return (void *)read(ends[0], &byte, 1);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_thread(reader, NULL);
    usleep(50000);
    churn(LEAK_BYTES);
    CHECK(pthread_cancel(thread) == 0);
    alarm(5);
    CHECK(join_thread(thread) == PTHREAD_CANCELED);
}
