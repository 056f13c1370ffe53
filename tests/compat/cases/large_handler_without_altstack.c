// A handler that asks for an alternate stack gets the thread's own if there is none, however much
// of it it needs.
#include "case.h"

static volatile int handled;

static void on_signal(int number)
{
    char locals[512 * KIB];
    memset(escape(locals), number, sizeof locals);
    handled = is_filled(escape(locals), number, sizeof locals);
}

int main(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    churn(LEAK_BYTES / 2);
    CHECK(raise(SIGUSR1) == 0 && handled);
    churn(LEAK_BYTES / 2);
}
