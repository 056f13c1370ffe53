/* Measures the stalls that a program feels, whatever causes them: pauses,
 * barrier faults, assists or waiting for memory.
 *
 *   hiccup LIVE_MIB ring|random leak|drip|free SECONDS [IDLE_THREADS [MAPPINGS]]
 *
 * It keeps LIVE_MIB of 31-node trees and replaces one after another. `ring`
 * replaces them in order; `random` writes into a random live tree, the worst
 * case for a page barrier. `leak` drops the old tree, `free` frees it, and
 * `drip` frees all but one in ten thousand. Every dropped tree is checked, and so is the whole heap
 * at the end. Prints one JSON line: the mean rate, the rate in the slowest 100 ms, the worst stall
 * and the share of time in stalls over 250 us. Build with -DWITH_LIBGC -lgc to run on the Boehm
 * collector. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#ifdef WITH_LIBGC
#define GC_THREADS
#include <gc.h>
#define malloc GC_malloc
#define free GC_free
#endif

enum { DRIP_EVERY = 10000 };
enum { DEPTH = 4, TREE_BYTES = 1024, STALL_NS = 250000, WINDOW_NS = 100000000 };

struct node {
    struct node *left, *right;
    uint64_t stamp;
};

static uint64_t now_ns(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

static struct node *build(int depth, uint64_t stamp)
{
    struct node *n = malloc(sizeof *n);
    if (!n)
        abort();
    n->stamp = stamp;
    n->left = depth ? build(depth - 1, stamp) : NULL;
    n->right = depth ? build(depth - 1, stamp) : NULL;
    return n;
}

static void retire(struct node *n, uint64_t stamp, bool release)
{
    if (!n)
        return;
    if (n->stamp != stamp) {
        fputs("hiccup: a live node was overwritten\n", stderr);
        _Exit(1);
    }
    retire(n->left, stamp, release);
    retire(n->right, stamp, release);
    if (release)
        free(n);
}

static void *idle(void *unused)
{
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

/* Every other one is a page that was written once, and the rest are guards. */
static void add_mappings(long count)
{
    const size_t page = 4096;
    for (; count > 0; count -= 2) {
        char *pages =
            mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
            abort();
        *pages = 1;
    }
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs(
            "usage: hiccup LIVE_MIB ring|random leak|drip|free SECONDS [IDLE_THREADS [MAPPINGS]]\n",
            stderr);
        return 2;
    }
#ifdef WITH_LIBGC
    GC_INIT();
#endif
    size_t slots = strtoull(argv[1], NULL, 10) * (1 << 20) / TREE_BYTES;
    bool scatter = !strcmp(argv[2], "random"), release = strcmp(argv[3], "leak") != 0;
    bool drips = !strcmp(argv[3], "drip");
    uint64_t duration = (uint64_t)(strtod(argv[4], NULL) * 1e9);
    for (long i = argc > 5 ? strtol(argv[5], NULL, 10) : 0; i > 0; i--) {
        pthread_t thread;
        pthread_create(&thread, NULL, idle, NULL);
    }
    add_mappings(argc > 6 ? strtol(argv[6], NULL, 10) : 0);

    struct node **holders = malloc(slots * sizeof *holders);
    for (size_t i = 0; i < slots; i++) {
        holders[i] = build(0, i);
        holders[i]->left = build(DEPTH, i);
    }

    uint64_t ops = 0, worst = 0, stalled = 0, seed = 88172645463325252U;
    uint64_t start = now_ns(), last = start, window_start = start, window_ops = 0;
    double slowest = 1e18;
    while (last - start < duration) {
        seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17;
        size_t i = (scatter ? seed : ops) % slots;
        struct node *old = holders[i]->left;
        holders[i]->left = build(DEPTH, i);
        retire(old, i, release && (!drips || ops % DRIP_EVERY));

        uint64_t now = now_ns(), stall = now - last;
        worst = stall > worst ? stall : worst;
        stalled += stall > STALL_NS ? stall : 0;
        last = now;
        ops++;
        if (now - window_start >= WINDOW_NS) {
            double rate = (double)(ops - window_ops) * 1e9 / (double)(now - window_start);
            slowest = rate < slowest ? rate : slowest;
            window_start = now, window_ops = ops;
        }
    }
    for (size_t i = 0; i < slots; i++)
        retire(holders[i], i, false);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double elapsed = (double)(last - start);
    printf("{\"ops_per_s\": %.0f, \"slowest_ops_per_s\": %.0f, \"worst_us\": %.0f, "
           "\"stalled_percent\": %.2f, \"peak_mib\": %ld}\n",
           (double)ops * 1e9 / elapsed, slowest, (double)worst / 1e3,
           100 * (double)stalled / elapsed, usage.ru_maxrss / 1024);
    return 0;
}
