// Starts a thread with clone(2), unknown to glibc and sharing its creator's thread-local storage,
// as crash handlers and some runtimes do. It swaps pointers between the heap and its stack.
#include "kernel.h"
#include <linux/futex.h>
#include <sched.h>

enum { STACK_BYTES = 256 * KIB };
static void **table;
static volatile int released, alive = 1;

static void swap_all(void *volatile *locals)
{
    for (size_t i = 0; i < CANARIES; i++) {
        void *taken = table[i];
        table[i] = locals[i];
        locals[i] = taken;
    }
    CHECK(inline_syscall(SYS_nanosleep, (long)&(struct timespec){0, 2000000}, 0, 0, 0) == 0);
}

static int juggle(void *unused)
{
    void *volatile locals[CANARIES] = {NULL};
    while (!released) {
        swap_all(locals);
        swap_all(locals);
    }
    return (int)inline_syscall(SYS_exit, 0, 0, 0, 0); // an old glibc would end the process
}

int main(void)
{
    table = allocate(CANARIES * sizeof *table);
    plant_canaries(table, CANARIES);
    scrub();
    ballast_build();
    char *stack = map_anonymous(STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_STACK);
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_CHILD_CLEARTID;
    CHECK(clone(juggle, stack + STACK_BYTES, flags, NULL, NULL, NULL, &alive) > 0);
    churn(LEAK_BYTES);
    released = 1;
    while (alive)
        syscall(SYS_futex, &alive, FUTEX_WAIT, 1, NULL);
    check_canaries(table, CANARIES);
}
