// flags: -O1 -rdynamic
/* A program that was set up for LeakSanitizer. Its hooks return what the environment says. */
#include "scenes.h"

#include <sys/mman.h>
#include <sys/wait.h>

const char *default_options(void) __asm__("__lsan_default_options");
const char *default_suppressions(void) __asm__("__lsan_default_suppressions");
int is_turned_off(void) __asm__("__lsan_is_turned_off");
void check(void) __asm__("__lsan_do_leak_check") __attribute__((weak));
int check_and_go_on(void) __asm__("__lsan_do_recoverable_leak_check") __attribute__((weak));
void add_root(const void *start, size_t size) __asm__("__lsan_register_root_region")
    __attribute__((weak));
void remove_root(const void *start, size_t size) __asm__("__lsan_unregister_root_region")
    __attribute__((weak));

static int turned_off;

/* LeakSanitizer asks before libc has set environ. */
static const char *variable(const char *prefix)
{
    extern char **initial_stack __asm__("__libc_stack_end");
    char **environment = initial_stack + (size_t)initial_stack[0] + 2;
    for (char **entry = environment; *entry != NULL; entry++)
        if (strncmp(*entry, prefix, strlen(prefix)) == 0)
            return *entry + strlen(prefix);
    return "";
}

const char *default_options(void)
{
    return variable("OPTIONS=");
}

const char *default_suppressions(void)
{
    return variable("SUPPRESSIONS=");
}

int is_turned_off(void)
{
    return turned_off;
}

#define LOSING(name, allocation)         \
    FRAME void name(void)                \
    {                                    \
        for (int i = 0; i < COPIES; i++) \
            lose(allocation);            \
    }

static void *aligned(void)
{
    void *block = NULL;
    return posix_memalign(&block, 64, 64) == 0 ? block : NULL;
}

LOSING(by_malloc, malloc(40))
LOSING(by_calloc, calloc(9, 9))
LOSING(by_realloc, realloc(malloc(1), 300))
LOSING(by_memalign, aligned())
LOSING(by_strdup, strdup("text"))

static void every_way(void)
{
    by_malloc(), by_calloc(), by_realloc(), by_memalign(), by_strdup();
}

static void turns_off(void)
{
    by_malloc();
    turned_off = 1;
    REQUIRE(check_and_go_on() == 0);
}

static void checks_and_tells(void)
{
    by_malloc();
    printf("%d\n", check_and_go_on());
    REQUIRE(waitpid(-1, NULL, WNOHANG) < 0);
}

static void checks_before(void)
{
    void *volatile block = malloc(1); /* a preloaded LeakSanitizer starts with the first call */
    free(block);
    check();
    by_malloc();
    check();
}

static void checks_after(void)
{
    by_malloc();
    check();
    turned_off = 1;
}

static void has_a_root_region(void)
{
    enum { SIZE = 4096 };
    void **region = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    add_root(region, SIZE);
    for (int i = 0; i < COPIES; i++)
        region[i] = malloc(40);
}

static void drops_a_root_region(void)
{
    for (int i = 0; i < COPIES; i++) {
        void *region = malloc(40);
        add_root(region, 40);
        remove_root(region, 40);
    }
}

static void waits(void)
{
    by_malloc();
    by_calloc();
    wait_for_test();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"malloc", by_malloc},
        {"calloc", by_calloc},
        {"every_way", every_way},
        {"turns_off", turns_off},
        {"checks_and_tells", checks_and_tells},
        {"checks_before", checks_before},
        {"checks_after", checks_after},
        {"has_a_root_region", has_a_root_region},
        {"drops_a_root_region", drops_a_root_region},
        {"waits", waits},
        {0},
    };
    return play(scenes, argv[1]);
}
