// A fortified program leaves its SIGSEGV handler by siglongjmp. The alternate stack lies above the
// target, so glibc checks that the jump does come from an alternate stack.
// flags: -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
#include "case.h"
#include <setjmp.h>

static sigjmp_buf back;

static void jump_back(int number)
{
    siglongjmp(back, 1);
}

static NOINLINE void fault_and_recover(void)
{
    if (!sigsetjmp(back, 1))
        *(volatile int *)escape(NULL) = 1;
}

int main(void)
{
    char stack[64 * KIB];
    struct sigaction action = {.sa_handler = jump_back, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    churn(32 * MIB);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    for (size_t leaked = 0; leaked < LEAK_BYTES; leaked += MIB) {
        churn_with_locals(MIB);
        fault_and_recover();
    }
}
