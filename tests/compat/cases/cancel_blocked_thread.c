// Stops threads that are blocked in read() with pthread_cancel and expects their
// cleanup handlers to run, as VLC and rsyslog do.
#include "case.h"

static int silent[2];
static volatile int started, cleaned;

static void clean_up(void *canary)
{
    CHECK(canary_intact(canary, 2));
    increment(&cleaned);
}

static void *reader(void *unused)
{
    char byte;
    pthread_cleanup_push(clean_up, canary_new(2));
    increment(&started);
    CHECK(read(silent[0], &byte, 1) == 1);
    pthread_cleanup_pop(0);
    return NULL;
}

static void start_and_cancel(void)
{
    pthread_t thread = start_thread(reader, NULL);
    wait_for(&started, cleaned + 1);
    usleep(2000);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    CHECK(cleaned == started);
}

int main(void)
{
    CHECK(pipe(silent) == 0);
    REPEAT_WHILE_CHURNING(start_and_cancel);
}
