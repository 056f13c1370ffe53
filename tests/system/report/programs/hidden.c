/* Keeps some blocks through inverted addresses, and leaks others. Each site has a size of its own,
 * but for the twin, which shares that of the blocks that are read. */
#include "preload/api/gleaner.h"
#include "scenes.h"

#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 4000, CROWD = 200, CYCLES = 4 };
enum { READ = 100, HELD = 200, LEAKED = 300, FREED = 500, TWIN = 101, LARGE = 300000 };

static uintptr_t read_later[MANY], freed_later[MANY];

int lsan_check(void) __asm__("__lsan_do_recoverable_leak_check") __attribute__((weak));

static void *revealed(uintptr_t hidden)
{
    return (void *)~hidden;
}

FRAME void *filled(size_t size)
{
    void *block = malloc(size);
    REQUIRE(block != NULL);
    lose(memset(block, 1, size));
    return block;
}

FRAME void hide_to_read(void)
{
    for (int i = 0; i < MANY; i++) {
        void **holder = filled(READ);
        *holder = filled(HELD);
        read_later[i] = ~(uintptr_t)holder;
    }
}

FRAME void hide_to_free(void)
{
    for (int i = 0; i < MANY; i++)
        freed_later[i] = ~(uintptr_t)filled(FREED);
}

FRAME void really_leak(size_t size, int count)
{
    for (int i = 0; i < count; i++)
        lose(filled(size));
}

/* Parking takes more than one verdict. */
static void park(void)
{
    for (int i = 0; i < CYCLES; i++)
        REQUIRE(gleaner_collect() == GLEANER_OK);
}

static void leaks(void)
{
    really_leak(LEAKED, 10 * MANY);
    really_leak(LARGE, COPIES);
    park();
    wait_for_test();
}

static void reads(void)
{
    hide_to_read();
    hide_to_free();
    really_leak(LEAKED, MANY);
    really_leak(TWIN, MANY);
    park();
    wait_for_test();
    for (int i = 0; i < MANY; i++) {
        REQUIRE(((volatile char *)revealed(read_later[i]))[READ - 1] == 1);
        free(revealed(freed_later[i]));
    }
    wait_for_test();
}

#define FOUR(statement) statement statement statement statement

/* More sites than can be kept apart, so some leak onto the pages of the blocks that are read. */
FRAME void leak_from_many_sites(void)
{
    FOUR(FOUR(FOUR(FOUR(lose(filled(TWIN));))))
}

static void reads_in_a_crowd(void)
{
    for (int i = 0; i < CROWD; i++) {
        read_later[i] = ~(uintptr_t)filled(READ);
        leak_from_many_sites();
    }
    park();
    for (int i = 0; i < CROWD; i++)
        REQUIRE(*(volatile char *)revealed(read_later[i]) == 1);
}

/* Shows one holder in a hundred to be in use, without reading any. */
static void frees_a_few(void)
{
    hide_to_read();
    for (int i = 0; i < MANY; i += 100) {
        void **holder = revealed(read_later[i]);
        free(*holder);
        *holder = NULL;
    }
    park();
    for (int i = 0; i < MANY; i += 100)
        free(revealed(read_later[i]));
    printf("%d\n", lsan_check());
}

static void forks(void)
{
    hide_to_free();
    park();
    for (int i = 0; i < MANY; i++)
        free(revealed(freed_later[i]));
    if (fork() != 0)
        REQUIRE(wait(NULL) > 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"leaks", leaks},
                                          {"reads", reads},
                                          {"frees_a_few", frees_a_few},
                                          {"forks", forks},
                                          {"reads_in_a_crowd", reads_in_a_crowd},
                                          {0}};
    return play(scenes, argv[1]);
}
