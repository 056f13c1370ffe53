/* Holds blocks from each kind of root, and waits. */
// flags: -fno-optimize-sibling-calls
#include "scenes.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

void *g_table[100000];
__thread void *t_block;
static pthread_barrier_t filled;

FRAME void *keep_on_stack(void *unused)
{
    prctl(PR_SET_NAME, "keeper");
    void *volatile block = malloc(2001);
    pthread_barrier_wait(&filled);
    pause();
    free(block);
    return unused;
}

/* The last block of a list is too far from stale words in this frame for them to matter. */
FRAME void hold(void **root, size_t size)
{
    for (int i = 0; i < COPIES; i++)
        root = *root = calloc(1, 16);
    *root = malloc(size);
}

FRAME void wipe_stack(void)
{
    char area[1 << 14];
    explicit_bzero(area, sizeof area);
}

static void holds(void)
{
    pthread_t thread;
    pthread_barrier_init(&filled, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, keep_on_stack, NULL) == 0);
    pthread_barrier_wait(&filled);
    hold(&g_table[90000], 2002);
    hold(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 2003);
    hold(&t_block, 2004);
    wipe_stack();
    wait_for_test();
}

FRAME void grow(void **list, int blocks)
{
    for (int i = 0; i < blocks; i++) {
        void **block = malloc(40);
        *block = *list;
        *list = block;
    }
}

/* A few blocks come to a size that has long been sampled sparsely. */
static void grows_slowly(void)
{
    grow(&g_table[0], 500000);
    wait_for_test();
    grow(&g_table[1], COPIES);
    wait_for_test();
}

static void is_not_dumpable(void)
{
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    wait_for_test();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"holds", holds},
                                          {"grows_slowly", grows_slowly},
                                          {"is_not_dumpable", is_not_dumpable},
                                          {0}};
    return play(scenes, argv[1]);
}
