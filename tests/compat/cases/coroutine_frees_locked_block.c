// Frees locked blocks, as a library does with its keys, on stacks that no libc call announced. Each
// time the stack pointer is a little further from a page that nothing has written to.
#include "case.h"

enum { BLOCK_BYTES = 256 * KIB, STACKS = 61, DEPTHS = 64 };

static NOINLINE __attribute__((naked)) void call_on_stack(void *argument, void (*function)(void *),
                                                          void *top)
{
    __asm__("push %rbp\n"
            "mov %rsp, %rbp\n"
            "mov %rdx, %rsp\n"
            "call *%rsi\n"
            "leave\n"
            "ret");
}

static void *whole_pages(void)
{
    void *block;
    CHECK(posix_memalign(&block, PAGE, BLOCK_BYTES) == 0);
    return block;
}

static void free_on_next_stack(void)
{
    static char *stacks[STACKS];
    static size_t turn;
    char **stack = &stacks[++turn % STACKS];
    if (*stack) {
        void *key = whole_pages();
        CHECK(mlock(key, PAGE) == 0);
        char *top = *stack + BLOCK_BYTES / 2 + 16 * (1 + turn % DEPTHS);
        *top = 0;
        call_on_stack(key, free, top);
    }
    free(*stack);
    *stack = whole_pages();
}

int main(void)
{
    REPEAT_WHILE_CHURNING(free_on_next_stack);
}
