/* What the small programs of the report tests share. Their first argument picks a scene. */
#ifndef SCENES_H
#define SCENES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A stale word may keep the last block or two, so each site leaks several. */
enum { COPIES = 10 };

/* Keeps the function's frame and its name. */
#define FRAME static __attribute__((noinline, noclone, unused))

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

struct scene {
    const char *name;
    void (*play)(void);
};

static inline void give_up(const char *condition)
{
    fprintf(stderr, "failed: %s (%m)\n", condition);
    abort();
}

/* The compiler must make the call that gave `block`, and cannot make it a jump. */
static inline void lose(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

FRAME void leak(size_t size)
{
    for (int i = 0; i < COPIES; i++)
        lose(malloc(size));
}

/* Lets the test look at the process, until it sends a line. */
static inline void wait_for_test(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

static inline int play(const struct scene *scenes, const char *name)
{
    while (scenes->name != NULL && (name == NULL || strcmp(scenes->name, name) != 0))
        scenes++;
    REQUIRE(scenes->name != NULL);
    scenes->play();
    return 0;
}

#endif
