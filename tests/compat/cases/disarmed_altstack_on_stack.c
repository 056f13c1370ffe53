// Allocates in a handler whose SS_AUTODISARM stack is a local array of main, so that the
// interrupted frames lie below the stack pointer.
#include "case.h"

static void on_signal(int number)
{
    churn(LEAK_BYTES);
}

static NOINLINE void work(void)
{
    void *locals[CANARIES];
    plant_canaries(locals, CANARIES);
    scrub();
    CHECK(raise(SIGUSR1) == 0);
    check_canaries(locals, CANARIES);
}

int main(void)
{
    char memory[256 * KIB];
    stack_t stack = {.ss_sp = memory, .ss_flags = (int)(1U << 31), .ss_size = sizeof memory};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    work();
    escape(memory);
}
