// Runs makecontext coroutines on malloc'ed stacks, as libtask and GNU Pth do.
// Suspended coroutines and the suspended main stack all hold pointers.
#include "case.h"
#include <ucontext.h>

enum { STACK_BYTES = 256 * KIB, ROUNDS = 8 };
static ucontext_t scheduler, tasks[4];

static void task(int self)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    scrub();
    for (;;) {
        churn(LEAK_BYTES / ROUNDS / COUNT(tasks));
        CHECK(swapcontext(&tasks[self], &scheduler) == 0);
        check_canaries(locals, CANARIES);
        scrub();
    }
}

int main(void)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    scrub();
    for (size_t i = 0; i < COUNT(tasks); i++) {
        CHECK(getcontext(&tasks[i]) == 0);
        tasks[i].uc_stack = (stack_t){.ss_sp = allocate(STACK_BYTES), .ss_size = STACK_BYTES};
        makecontext(&tasks[i], (void (*)(void))task, 1, (int)i);
    }
    for (size_t turn = 0; turn < ROUNDS * COUNT(tasks); turn++)
        CHECK(swapcontext(&scheduler, &tasks[turn % COUNT(tasks)]) == 0);
    check_canaries(locals, CANARIES);
}
