// free_races SIZE
// More threads than cores build lists and free them in the textbook way, so that free's argument is
// the last copy of each pointer, for as long as another thread needs for its cycles. With
// CASE_HIDE=1 the links are hidden, and free races with the sweep and with eviction.
#include "case.h"
#include "preload/api/gleaner.h"

enum { THREADS = 4, LISTS = 32, LENGTH = 16, CYCLES = 20, NICENESS = 8 };

struct node {
    struct node *next;
    volatile uint64_t stamp;
};

static size_t size;
static volatile int done;

static NOINLINE struct node *build(uint64_t stamp)
{
    struct node *head = stow(NULL);
    for (size_t i = 0; i < LENGTH; i++) {
        struct node *node = allocate(size);
        *node = (struct node){head, stamp};
        head = stow(node);
    }
    return head;
}

static NOINLINE void destroy(struct node *head, uint64_t stamp)
{
    size_t count = 0;
    for (struct node *node; (node = unstow(head));) {
        CHECK(node->stamp == stamp && count++ < LENGTH); // else the block has a second owner
        head = node->next;
        free(node);
    }
    CHECK(count == LENGTH);
}

static void *work(void *id)
{
    struct node *lists[LISTS];
    (void)!nice(NICENESS); // so that the collector preempts it
    for (uint64_t stamp = ~((uintptr_t)id << 40); !done; stamp -= LISTS) {
        for (size_t i = 0; i < LISTS; i++)
            lists[i] = build(stamp - i);
        for (size_t i = 0; i < LISTS; i++)
            destroy(lists[i], stamp - i);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    CHECK(argc == 2);
    size = strtoul(argv[1], NULL, 10);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(work, (void *)i);
    for (int cycles = 0; cycles < CYCLES;)
        cycles += gleaner_collect() == GLEANER_OK;
    done = 1;
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}
