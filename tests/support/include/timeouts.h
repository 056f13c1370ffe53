// For cases about blocking calls that must neither fail with EINTR nor start their timeout anew.
#ifndef TIMEOUTS_H
#define TIMEOUTS_H

#include "case.h"

// The collector works for as long as the calls wait, so a timeout that restarts at each stop
// never ends, and the slack can be generous enough for a busy machine.
enum { TIMEOUT_MS = 150, SLACK_MS = 3000 };

#define TIMEOUT_TIMESPEC (&(struct timespec){0, TIMEOUT_MS * 1000000L})
#define TIMEOUT_TIMEVAL (&(struct timeval){0, TIMEOUT_MS * 1000L})

// Socket and System V timeouts count in clock ticks, and may end one tick early.
enum { TICK_MS = 10 };

#define CHECK_TIMES_OUT(condition)                       \
    do {                                                 \
        double start = now_ms();                         \
        CHECK(condition);                                \
        CHECK(now_ms() - start >= TIMEOUT_MS - TICK_MS); \
        CHECK(now_ms() - start < TIMEOUT_MS + SLACK_MS); \
    } while (0)

static inline struct timespec deadline_on(clockid_t clock)
{
    struct timespec deadline;
    clock_gettime(clock, &deadline);
    long nanoseconds = deadline.tv_nsec + TIMEOUT_MS * 1000000L;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    return deadline;
}

static inline void *drain_later(void *fd)
{
    char piece[16 * KIB];
    usleep(TIMEOUT_MS * 1000);
    while (read((int)(intptr_t)fd, piece, sizeof piece) > 0)
        continue;
    return NULL;
}

static volatile int calls_returned;

static inline void *call_twice(void *call)
{
    ((void (*)(void))call)();
    ((void (*)(void))call)();
    increment(&calls_returned);
    return NULL;
}

// Makes each call in a thread apiece, and leaks until all have returned.
#define CALL_WHILE_CHURNING(...)                                     \
    do {                                                             \
        void (*calls[])(void) = {__VA_ARGS__};                       \
        pthread_t threads[COUNT(calls)];                             \
        ballast_build();                                             \
        for (size_t i = 0; i < COUNT(calls); i++)                    \
            threads[i] = start_thread(call_twice, (void *)calls[i]); \
        churn_with_locals(LEAK_BYTES);                               \
        double start = now_ms();                                     \
        while (calls_returned < (int)COUNT(calls)) {                 \
            CHECK(now_ms() - start < 2 * (TIMEOUT_MS + SLACK_MS));   \
            churn_with_locals(MIB);                                  \
            usleep(1000);                                            \
        }                                                            \
        for (size_t i = 0; i < COUNT(calls); i++)                    \
            join_thread(threads[i]);                                 \
        ballast_check();                                             \
    } while (0)

#endif
