/* Calls the functions of gleaner.h and of LeakSanitizer. */
#include "preload/api/gleaner.h"
#include "scenes.h"

#include <pthread.h>

void lsan_ignore_object(const void *block) __asm__("__lsan_ignore_object") __attribute__((weak));
void lsan_disable(void) __asm__("__lsan_disable") __attribute__((weak));
void lsan_enable(void) __asm__("__lsan_enable") __attribute__((weak));
int lsan_check(void) __asm__("__lsan_do_recoverable_leak_check") __attribute__((weak));

static void *leak_elsewhere(void *unused)
{
    leak(301);
    return unused;
}

/* Only blocks of 301 to 303 bytes are leaks. */
static void ignores(void)
{
    for (int i = 0; i < 1000; i++) {
        void **holder = malloc(100);
        *holder = malloc(101);
        lsan_ignore_object(holder + 1);
    }
    lsan_ignore_object(NULL);
    lsan_ignore_object(stdout);

    pthread_t thread;
    lsan_disable();
    lsan_disable();
    leak(102);
    lsan_enable();
    leak(200000);
    REQUIRE(pthread_create(&thread, NULL, leak_elsewhere, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    lsan_enable();
    leak(302);

    for (int i = 0; i < COPIES; i++) {
        void *freed = malloc(303);
        lsan_ignore_object(freed);
        free(freed);
        lose(malloc(303));
    }
}

static void checks(void)
{
    printf("%d ", lsan_check());
    leak(100);
    printf("%d\n", lsan_check());
}

static void collects(void)
{
    for (int i = 0; i < 100; i++)
        leak(100);
    struct gleaner_figures figures;
    printf("%d ", gleaner_collect());
    printf("%d ", gleaner_stats(&figures));
    printf("%lu %lu\n", figures.cycles, figures.reclaimed_blocks);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"ignores", ignores}, {"checks", checks}, {"collects", collects}, {0}};
    return play(scenes, argv[1]);
}
