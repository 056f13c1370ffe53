/* heaps [HABIT]: builds a heap with known leaks, says "ready", and waits for its input to end. Each
 * kind of block has a size of its own, which test_heaps.py goes by.
 *
 * HABIT is large, sbrk, scattered, overflow, wrong_link or idle. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MANY = 100, MIB = 1 << 20 };

void *g_last_words[MANY], *g_biased, *g_mapped, *g_fences[4 * MANY], *g_list, *g_arrays[MANY][2];
uintptr_t g_tagged;
struct __attribute__((packed, aligned(8))) {
    char before[3];
    void *pointer;
} g_packed;
static __thread void *volatile t_local;
static pthread_barrier_t built;

static __attribute__((noinline)) void *block(size_t size)
{
    void *fresh = calloc(1, size);
    __asm__ volatile("" : : "r"(fresh) : "memory");
    return fresh;
}

static void wipe(void *memory, size_t size)
{
    memset(memory, 0, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static void leak(size_t count, size_t size)
{
    while (count-- > 0)
        block(size);
}

/* More than a thread's cache takes, so that the rest goes to fast or other bins. Each has the only
 * pointer to a leak. */
static void fill_free_lists(void)
{
    void **freed[3 * MANY];
    for (size_t i = 0; i < 3 * MANY; i++) {
        freed[i] = block(i < MANY ? 56 : i < 2 * MANY ? 104 : 504);
        freed[i][5] = block(136);
    }
    for (size_t i = 0; i < 3 * MANY; i++)
        free(freed[i]);
    wipe(freed, sizeof freed);
}

static __attribute__((noinline)) void leak_deep_in_stack(size_t size)
{
    void *volatile frame[2048];
    frame[0] = block(size);
    (void)frame;
}

static __attribute__((noinline)) void wipe_stack(void)
{
    char frame[8192];
    wipe(frame, sizeof frame);
}

static void keep_in_odd_ways(void)
{
    for (size_t i = 0; i < MANY; i++) {
        g_last_words[i] = (char *)block(24) + 16; /* where the next chunk's header starts */
        leak(1, 40);
    }
    for (size_t i = 0; i < MANY; i++) {
        g_arrays[i][0] = block(72);
        g_arrays[i][1] = (char *)g_arrays[i][0] + 72; /* just before the next block */
        leak(1, 88);
    }
    g_tagged = (uintptr_t)block(168) | UINT64_C(0xabcd) << 48;
    g_biased = (char *)block(152) - 8;
    g_packed.pointer = block(184);
    g_mapped = realloc(memalign(4096, 2 * MIB), MIB);
    *(void **)g_mapped = block(200);
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(page, 4096, MADV_DONTFORK);
    *page = block(216);
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *page = block(232);
}

static void give_to_kernel(void)
{
    int ends[2];
    struct epoll_event event = {EPOLLIN, {block(248)}};
    struct sigevent expiry = {.sigev_signo = SIGUSR1, .sigev_value.sival_ptr = block(264)};
    if (pipe(ends) != 0 || epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) != 0 ||
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &expiry, &(int){0}) != 0)
        abort();
}

static void *build_and_stay(void *large)
{
    void *volatile on_stack = block(312);
    t_local = block(328);
    for (size_t i = 0; large != NULL && i < 150000; i++) { /* the arena needs a second heap */
        void **link = block(520);
        *link = g_list;
        g_list = link;
    }
    fill_free_lists();
    leak_deep_in_stack(344);
    wipe_stack();
    pthread_barrier_wait(&built);
    while (on_stack != NULL)
        pause();
    return NULL;
}

static void *leak_and_end(void *unused)
{
    void *volatile in_frame = block(360);
    (void)in_frame;
    return NULL;
}

static void move_break(const char *habit)
{
    free(block(8));
    if (strcmp(habit, "sbrk") == 0)
        *(void **)sbrk(5000) = block(376);
    if (strcmp(habit, "scattered") == 0 &&
        mmap(sbrk(0), 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
        abort();
    for (size_t i = 0; i < 4 * MANY; i++)
        g_fences[i] = block(4008);
}

static void damage(const char *habit)
{
    char *volatile victim = block(120);
    leak(1, 120);
    if (strcmp(habit, "overflow") == 0)
        memset(victim, 'x', malloc_usable_size(victim) + 8);
    if (strcmp(habit, "wrong_link") == 0) {
        free(victim);
        *(volatile uintptr_t *)victim = 0x12345670; /* NOLINT(clang-analyzer-unix.Malloc) */
    }
}

static __attribute__((noinline)) void build(const char *habit)
{
    pthread_t stays;
    pthread_t ends;
    move_break(habit);
    keep_in_odd_ways();
    give_to_kernel();
    leak(2, 3 * MIB);
    leak(2, 200000); /* small enough for the gap in an old loader */
    pthread_barrier_init(&built, NULL, 2);
    pthread_create(&stays, NULL, build_and_stay, strcmp(habit, "large") == 0 ? &stays : NULL);
    pthread_barrier_wait(&built);
    pthread_create(&ends, NULL, leak_and_end, NULL);
    pthread_join(ends, NULL);
    damage(habit);
    fill_free_lists();
    leak_deep_in_stack(344);
}

int main(int argc, char **argv)
{
    const char *habit = argc > 1 ? argv[1] : "";
    char byte = 0;
    if (strcmp(habit, "idle") != 0)
        build(habit);
    wipe_stack();
    return write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 0;
}
