// Cancels threads that are blocked in various calls and counts on the unwinder to run their
// destructors, through whatever frames a collector has put in between.
#include "case.h"
#include <poll.h>

static volatile int entered, destroyed;
static int silent[2];
static sem_t never;

struct guard {
    void *canary = canary_new(3);
    ~guard()
    {
        CHECK(canary_intact(canary, 3));
        increment(&destroyed);
    }
};

enum { WAYS = 5 };

static void *block(void *way)
{
    guard held;
    void *buffer = allocate(PAGE);
    increment(&entered);
    switch ((size_t)way) {
    case 0:
        CHECK(read(silent[0], buffer, PAGE) > 0);
        break;
    case 1:
        poll(nullptr, 0, -1);
        break;
    case 2:
        sleep(1000);
        break;
    case 3:
        sem_wait(&never);
        break;
    default:
        pause();
    }
    CHECK(!"the call returned");
    return nullptr;
}

static void cancel_all()
{
    pthread_t threads[WAYS];
    entered = destroyed = 0;
    for (size_t way = 0; way < WAYS; way++)
        threads[way] = start_thread(block, (void *)way);
    wait_for(&entered, WAYS);
    usleep(20000); // long enough to be stopped while blocked
    for (pthread_t thread : threads)
        CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
    CHECK(destroyed == WAYS);
}

int main()
{
    CHECK(pipe(silent) == 0 && sem_init(&never, 0, 0) == 0);
    REPEAT_WHILE_CHURNING(cancel_all);
}
