// Installs a SIGSEGV handler with the sigaction that it finds in libc itself, as signal-chaining
// libraries do, and passes faults on to the handler that was there before.
#include "case.h"
#include <setjmp.h>

static struct sigaction previous;
static sigjmp_buf back;
static volatile int calls;

static void recover(int number, siginfo_t *info, void *context)
{
    siglongjmp(back, 1);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    CHECK(++calls == 1);
    previous.sa_sigaction(number, info, context);
}

static NOINLINE void fault_and_recover(void)
{
    calls = 0;
    if (!sigsetjmp(back, 1))
        *(volatile int *)escape(NULL) = 1;
    CHECK(calls == 1);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    churn(32 * MIB);
    __typeof__(&sigaction) libc_sigaction = dlsym(dlopen("libc.so.6", RTLD_NOW), "sigaction");
    action.sa_sigaction = pass_on;
    CHECK(libc_sigaction(SIGSEGV, &action, &previous) == 0);
    for (size_t leaked = 0; leaked < LEAK_BYTES; leaked += MIB) {
        churn_with_locals(MIB);
        fault_and_recover();
    }
}
