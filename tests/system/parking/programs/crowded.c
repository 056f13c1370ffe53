/* So many mappings and threads that the final pause leaves most of them out. Each holds the only
 * pointer to a block, and keeps replacing it with a new one, while the main thread leaks. */
#include "case.h"

enum { MAPPINGS = 600, THREADS = 64 };

static void **slots[MAPPINGS];
static volatile int started, done;
static sem_t turns[THREADS];

static NOINLINE void replace(void *volatile *slot)
{
    /* Measuring a parked block counts as a use. It is not freed, or its slot would come back with
     * the mark that it has. */
    CHECK(!*slot || malloc_usable_size(*slot) > 0);
    *slot = canary_new(1);
}

static void *hold(void *turn)
{
    void *volatile block = canary_new(1);
    for (increment(&started); !done; replace(&block))
        sem_wait(turn);
    free(block);
    return NULL;
}

/* Half of the threads never get a turn. */
static void *stir(void *unused)
{
    for (size_t i = 0; !done; i++) {
        replace(slots[i % MAPPINGS]);
        sem_post(&turns[i % (THREADS / 2)]);
        usleep(50);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS + 1];
    for (size_t i = 0; i < MAPPINGS; i++) {
        slots[i] = map_anonymous(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        CHECK(mprotect((char *)slots[i] + PAGE, PAGE, PROT_NONE) == 0);
        replace(slots[i]);
    }
    for (size_t i = 0; i < THREADS; i++) {
        sem_init(&turns[i], 0, 0);
        threads[i] = start_thread(hold, &turns[i]);
    }
    wait_for(&started, THREADS);
    threads[THREADS] = start_thread(stir, NULL);
    churn(96 * MIB);
    done = 1;
    for (size_t i = 0; i < THREADS; i++)
        sem_post(&turns[i]);
    for (size_t i = 0; i <= THREADS; i++)
        join_thread(threads[i]);
    for (size_t i = 0; i < MAPPINGS; i++)
        free(*slots[i]);
}
