// Installs a handler with an inline system call, and passes signals on to the one that it replaced.
#include "kernel.h"

static struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} previous;
static volatile int firsts, seconds;

static void first(int number, siginfo_t *info, void *context)
{
    CHECK(++firsts == seconds);
}

static void second(int number, siginfo_t *info, void *context)
{
    CHECK(++seconds == firsts + 1);
    previous.handler(number, info, context);
    CHECK(seconds == firsts);
    errno = 0;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = first, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    churn(32 * MIB);
    CHECK(inline_syscall(SYS_rt_sigaction, SIGUSR1, 0, (long)&previous, 8) == 0);
    struct kernel_action mine = {second, previous.flags & ~SA_ONSTACK, previous.restorer, 0};
    CHECK(inline_syscall(SYS_rt_sigaction, SIGUSR1, (long)&mine, 0, 8) == 0);
    for (size_t leaked = 0; leaked < LEAK_BYTES; leaked += MIB) {
        errno = EINVAL;
        CHECK(raise(SIGUSR1) == 0 && errno == 0);
        churn_with_locals(MIB);
    }
}
