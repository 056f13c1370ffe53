// allocator one|filled|two|handoff|server|exchange|large|buffers SECONDS
// Prints the nanoseconds that a malloc and its free take: small blocks of mixed sizes on one
// thread, which may also fill them, or on two, three ways of freeing another thread's blocks,
// blocks of 64 KiB to 4 MiB, or two threads' buffers of a few large sizes.
// flags: -fno-builtin
#include "case.h"
#include <sched.h>

enum { WINDOW = 4096, LARGE_WINDOW = 32, BUFFER_WINDOW = 4, BATCH = 1024, BATCHES = 8 };
static double deadline_ms;

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

// Most blocks are tiny, and a few reach 1 KiB.
static size_t small_size(uint64_t random)
{
    return 8 + random % (random >> 20 & 7 ? 128 : KIB);
}

static char *small_block(uint64_t random)
{
    char *block = malloc(small_size(random));
    *block = 1;
    return block;
}

static char *filled_block(uint64_t random)
{
    size_t size = small_size(random);
    return memset(malloc(size), 1, size);
}

static char *large_block(uint64_t random)
{
    size_t size = 64 * KIB + random % (4 * MIB);
    char *block = malloc(size);
    block[0] = block[size / 2] = block[size - 1] = 1;
    return block;
}

static char *buffer(uint64_t random)
{
    char *block = malloc(128 * KIB << random % 4);
    *block = 1;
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

static void *replace_filled(void *unused)
{
    return replace(filled_block, WINDOW);
}

static void *replace_large(void *unused)
{
    return replace(large_block, LARGE_WINDOW);
}

static void *replace_buffers(void *unused)
{
    return replace(buffer, BUFFER_WINDOW);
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

// After Larson and Krishnan's benchmark. The sessions' first blocks lie mixed, and each session
// passes from thread to thread, which frees what the threads before it allocated.
enum { SESSIONS = 2, SESSION_BLOCKS = 5000, ROUNDS_PER_THREAD = 100 };

static struct session {
    _Alignas(64) char *blocks[SESSION_BLOCKS];
    uint64_t state;
    size_t pairs;
} sessions[SESSIONS];
static volatile int ended_sessions;

static char *message(uint64_t random)
{
    char *block = malloc(8 + random % 1000);
    *block = 1;
    return block;
}

static void *work_on_session(void *argument)
{
    struct session *session = argument;
    uint64_t state = session->state;
    for (int round = 0; round < ROUNDS_PER_THREAD; round++) {
        if (now_ms() >= deadline_ms) {
            increment(&ended_sessions);
            return NULL;
        }
        for (size_t i = 0; i < SESSION_BLOCKS; i++) {
            char **slot = &session->blocks[next_random(&state) % SESSION_BLOCKS];
            free(*slot);
            *slot = message(next_random(&state));
        }
        session->pairs += SESSION_BLOCKS;
    }
    session->state = state;
    CHECK(pthread_detach(start_thread(work_on_session, session)) == 0);
    return NULL;
}

static void *serve(void *unused)
{
    uint64_t state = 1;
    for (size_t i = 0; i < SESSION_BLOCKS; i++)
        for (size_t s = 0; s < SESSIONS; s++)
            sessions[s].blocks[i] = message(next_random(&state));
    for (size_t s = 0; s < SESSIONS; s++) {
        sessions[s].state = s + 2;
        CHECK(pthread_detach(start_thread(work_on_session, &sessions[s])) == 0);
    }
    usleep((useconds_t)((deadline_ms > now_ms() ? deadline_ms - now_ms() + 1 : 0) * 1e3));
    wait_for(&ended_sessions, SESSIONS);
    size_t pairs = 0;
    for (size_t s = 0; s < SESSIONS; s++)
        pairs += sessions[s].pairs;
    return (void *)pairs;
}

// Half of the blocks that a thread frees are the other's.
static void *exchange(void *unused)
{
    static char *shelf[WINDOW];
    size_t pairs = 0;
    for (uint64_t state = (uint64_t)pthread_self(); now_ms() < deadline_ms; pairs += WINDOW) {
        for (size_t i = 0; i < WINDOW; i++) {
            char *block = small_block(next_random(&state));
            free(
                __atomic_exchange_n(&shelf[next_random(&state) % WINDOW], block, __ATOMIC_ACQ_REL));
        }
    }
    return (void *)pairs;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*first)(void *), *(*second)(void *);
    } patterns[] = {
        {"one", replace_small, NULL},
        {"filled", replace_filled, NULL},
        {"two", replace_small, replace_small},
        {"handoff", produce, consume},
        {"server", serve, NULL},
        {"exchange", exchange, exchange},
        {"large", replace_large, NULL},
        {"buffers", replace_buffers, replace_buffers},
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
