// allocator one|two|handoff|large SECONDS
// Prints the nanoseconds that a malloc and its free take: small blocks of mixed sizes on one or
// two threads, blocks that another thread frees, or blocks of 64 KiB to 4 MiB.
// flags: -fno-builtin
#include "case.h"
#include <sched.h>

enum { WINDOW = 4096, LARGE_WINDOW = 32, BATCH = 1024, BATCHES = 8 };
static double deadline_ms;

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

// Most blocks are tiny, and a few reach 1 KiB.
static char *small_block(uint64_t random)
{
    char *block = malloc(8 + random % (random >> 20 & 7 ? 128 : KIB));
    *block = 1;
    return block;
}

static char *large_block(uint64_t random)
{
    size_t size = 64 * KIB + random % (4 * MIB);
    char *block = malloc(size);
    block[0] = block[size / 2] = block[size - 1] = 1;
    return block;
}

static inline __attribute__((always_inline)) void *replace(char *(*make)(uint64_t), size_t window)
{
    char *blocks[WINDOW] = {NULL};
    uint64_t state = 1;
    size_t pairs = 0;
    for (; now_ms() < deadline_ms; pairs += window) {
        for (size_t i = 0; i < window; i++) {
            char **slot = &blocks[next_random(&state) % window];
            free(*slot);
            *slot = make(next_random(&state));
        }
    }
    return (void *)pairs;
}

static void *replace_small(void *unused)
{
    return replace(small_block, WINDOW);
}

static void *replace_large(void *unused)
{
    return replace(large_block, LARGE_WINDOW);
}

static char *queue[BATCHES][BATCH];
static volatile int produced, consumed;

static void *produce(void *unused)
{
    for (uint64_t state = 1; now_ms() < deadline_ms;) {
        if (produced - __atomic_load_n(&consumed, __ATOMIC_ACQUIRE) == BATCHES) {
            sched_yield();
            continue;
        }
        char **batch = queue[produced % BATCHES];
        for (size_t i = 0; i < BATCH; i++)
            batch[i] = small_block(next_random(&state));
        increment(&produced);
    }
    return NULL;
}

static void *consume(void *unused)
{
    while (now_ms() < deadline_ms) {
        if (consumed == __atomic_load_n(&produced, __ATOMIC_ACQUIRE)) {
            sched_yield();
            continue;
        }
        char **batch = queue[consumed % BATCHES];
        for (size_t i = 0; i < BATCH; i++)
            free(batch[i]);
        increment(&consumed);
    }
    return (void *)((size_t)consumed * BATCH);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*first)(void *), *(*second)(void *);
    } patterns[] = {
        {"one", replace_small, NULL},
        {"two", replace_small, replace_small},
        {"handoff", produce, consume},
        {"large", replace_large, NULL},
    };
    CHECK(argc == 3);
    size_t chosen = 0;
    while (strcmp(patterns[chosen].name, argv[1]) != 0)
        CHECK(++chosen < COUNT(patterns));

    double start_ms = now_ms();
    deadline_ms = start_ms + strtod(argv[2], NULL) * 1e3;
    pthread_t second = patterns[chosen].second ? start_thread(patterns[chosen].second, NULL) : 0;
    size_t pairs = (size_t)patterns[chosen].first(NULL);
    pairs += second ? (size_t)join_thread(second) : 0;
    printf("{\"ns_per_pair\": %.2f}\n", (now_ms() - start_ms) * 1e6 / (double)pairs);
}
