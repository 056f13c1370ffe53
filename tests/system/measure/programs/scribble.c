/* Writes to every page of a live block, over and over, until several cycles have completed. */
#include "preload/api/gleaner.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum { BYTES = 16 << 20, PAGE = 4096, CYCLES = 8 };

static volatile char *volatile block;
static atomic_bool finished;

static void *collect(void *unused)
{
    for (int i = 0; i < CYCLES; i++)
        gleaner_collect();
    finished = true;
    return unused;
}

int main(void)
{
    pthread_t thread;
    block = calloc(1, BYTES);
    if (block == NULL)
        return EXIT_FAILURE;
    for (size_t at = 0; at < BYTES; at += PAGE)
        block[at] = 1;
    if (pthread_create(&thread, NULL, collect, NULL) != 0)
        return EXIT_FAILURE;
    for (size_t at = 0; !finished; at = (at + PAGE) % BYTES)
        block[at]++;
    return pthread_join(thread, NULL);
}
