// One handler for several signals, SIGURG among them, as in Go. But this one needs the thread's own
// stack, which is what SA_ONSTACK gives where there is no alternate one.
#include "case.h"

static volatile int handled;

static void on_signal(int number, siginfo_t *info, void *context)
{
    char locals[512 * KIB];
    memset(escape(locals), number, sizeof locals);
    handled = is_filled(escape(locals), number, sizeof locals);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_ONSTACK | SA_SIGINFO | SA_RESTART};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGURG, &action, NULL) == 0);
    churn(LEAK_BYTES / 2);
    CHECK(raise(SIGUSR1) == 0 && handled);
    churn(LEAK_BYTES / 2);
}
