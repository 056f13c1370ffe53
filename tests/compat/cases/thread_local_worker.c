// Idle workers keep pointers only in __thread variables of the executable, as
// the per-thread caches of memcached and HAProxy do.
#include "case.h"

static __thread void *slots[CANARIES];
static volatile int planted, released;

static void *worker(void *unused)
{
    plant_canaries(slots, CANARIES);
    scrub();
    increment(&planted);
    wait_for(&released, 1);
    check_canaries(slots, CANARIES);
    return NULL;
}

int main(void)
{
    pthread_t first = start_thread(worker, NULL), second = start_thread(worker, NULL);
    wait_for(&planted, 2);
    churn(LEAK_BYTES);
    increment(&released);
    join_thread(first);
    join_thread(second);
}
