/* Leaks from every allocation function, and through frames that are hard to unwind. The size of a
 * block tells the test where it came from. */
// flags: -fomit-frame-pointer -fno-optimize-sibling-calls
#include "scenes.h"

#include <alloca.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

static char **arguments;
static volatile size_t unknown = 100;

FRAME void functions(void)
{
    for (int i = 0; i < COPIES; i++) {
        void *block = NULL;
        lose(malloc(1));                               /* 1 */
        lose(malloc(300001));                          /* 300001 */
        lose(calloc(3, 11));                           /* 33 */
        lose(memalign(4096, 101));                     /* 101 */
        lose(aligned_alloc(64, 192));                  /* 192 */
        lose(valloc(103));                             /* 103 */
        lose(reallocarray(NULL, 5, 21));               /* 105 */
        REQUIRE(posix_memalign(&block, 32, 107) == 0); /* 107 */
        lose(block = malloc(50));
        lose(realloc(block, 60)); /* 60 */
        lose(block = malloc(50));
        lose(realloc(block, 5000)); /* 5000 */
        lose(block = malloc(400000));
        lose(realloc(block, 900001)); /* 900001 */
    }
}

FRAME void with_alloca(void)
{
    lose(alloca(unknown));
    leak(1001);
}

FRAME void realigned(void)
{
    _Alignas(256) char fixed[256];
    char variable[unknown];
    lose(fixed);
    lose(variable);
    with_alloca();
}

FRAME void on_signal(int number)
{
    (void)number;
    leak(1002);
}

FRAME void interrupted(void)
{
    stack_t alternate = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    REQUIRE(sigaltstack(&alternate, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
}

FRAME void *in_thread(void *unused)
{
    leak(1003);
    return unused;
}

FRAME void in_coroutine(void)
{
    leak(1004);
}

FRAME int compare(const void *a, const void *b)
{
    leak(1005);
    return a != b;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        leak(1006);
    lose(NULL);
}

/* Assembly without unwind tables, whose frame pointer leads nowhere. */
void undescribed(void (*function)(size_t));
__asm__(".text\n"
        ".type undescribed, @function\n"
        "undescribed: push %rbp; mov $0x1234, %ebp; mov %rdi, %rax; mov $1007, %edi\n"
        "call *%rax; pop %rbp; ret\n"
        ".size undescribed, . - undescribed");

FRAME void frames(void)
{
    realigned();
    interrupted();

    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);

    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&caller, &coroutine);

    qsort((int[]){1, 2}, 2, sizeof(int), compare);
    recurse(500);
    undescribed(leak);
}

FRAME void left(void)
{
    leak(24);
}

FRAME void right(void)
{
    leak(24);
}

/* Two paths that reach malloc at one stack depth, often enough for walks to be remembered. */
FRAME void twins(void)
{
    for (int i = 0; i < 3000; i++)
        (i % 3 == 0 ? left : right)();
}

/* Each library is unloaded before the next, which then gets its address. */
FRAME void plugins(void)
{
    for (char **path = arguments + 2; *path != NULL; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        REQUIRE(library != NULL);
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
}

/* libunwind's pipe would be among these. */
FRAME void descriptors(void)
{
    leak(8);
    REQUIRE(dup(0) == 3);
    REQUIRE(dup(0) == 4);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"functions", functions}, {"frames", frames},           {"twins", twins},
        {"plugins", plugins},     {"descriptors", descriptors}, {0},
    };
    arguments = argv;
    return play(scenes, argv[1]);
}
