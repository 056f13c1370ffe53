// Switches between stacks in the heap and in mappings with a few instructions of its own, as
// Boost.Context and libco do. No libc call announces these stacks.
#include "case.h"

enum { STACK_BYTES = 256 * KIB, TASKS = 16 };
static void *scheduler, *tasks[TASKS];
static size_t current;

static NOINLINE __attribute__((naked)) void switch_stack(void **from, void *to)
{
    __asm__(".irp r,rbx,rbp,r12,r13,r14,r15\npush %\\r\n.endr\n"
            "mov %rsp, (%rdi)\n"
            "mov %rsi, %rsp\n"
            ".irp r,r15,r14,r13,r12,rbp,rbx\npop %\\r\n.endr\n"
            "ret");
}

static void task(void)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    for (;;) {
        scrub();
        switch_stack(&tasks[current], scheduler);
        check_canaries(locals, CANARIES);
        struct timespec now;
        CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0); // the kernel writes the stack
    }
}

static void run_next_task(void)
{
    current = (current + 1) % TASKS;
    switch_stack(&scheduler, tasks[current]);
    usleep(100);
}

int main(void)
{
    for (size_t i = 0; i < TASKS; i++) {
        char *stack = i % 2 ? allocate_zeroed(STACK_BYTES)
                            : map_anonymous(STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        void **top = (void **)(stack + STACK_BYTES);
        top[-2] = (void *)task;
        tasks[i] = top - 8; // six registers, the entry point and a null return address
    }
    REPEAT_WHILE_CHURNING(run_next_task);
}
