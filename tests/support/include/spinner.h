// For cases whose thread holds the only pointers while it spins, without making a call.
#ifndef SPINNER_H
#define SPINNER_H

#include "case.h"

static volatile int holding, released;

// `spin` empties the slots, sets `holding`, and fills them again once `released` is set.
static inline void hold_while_churning(void *(*spin)(void *), void **slots, size_t count)
{
    plant_canaries(slots, count);
    scrub();
    pthread_t thread = start_thread(spin, NULL);
    wait_for(&holding, 1);
    churn(LEAK_BYTES);
    released = 1;
    join_thread(thread);
    check_canaries(slots, count);
}

#endif
