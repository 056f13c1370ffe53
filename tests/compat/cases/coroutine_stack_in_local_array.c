// Runs a coroutine on an array in an outer frame, as the example in makecontext(3) does. The
// suspended frames then lie below the stack pointer, in the same mapping.
#include "case.h"
#include <ucontext.h>

static ucontext_t caller, task;

static void leak(void)
{
    churn_with_locals(LEAK_BYTES / 2);
}

static NOINLINE void suspend_with_canaries(void)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    scrub();
    CHECK(swapcontext(&caller, &task) == 0);
    check_canaries(locals, CANARIES);
}

static void *host(void *unused)
{
    char stack[256 * KIB];
    CHECK(getcontext(&task) == 0);
    task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    task.uc_link = &caller;
    makecontext(&task, leak, 0);
    suspend_with_canaries();
    return NULL;
}

int main(void)
{
    host(NULL);
    join_thread(start_thread(host, NULL));
}
