// Relies on SA_RESETHAND, SA_NODEFER, SA_ONSTACK and sa_mask, for the signals that a collector
// may want for itself as for any other, as crash reporters do.
#include "case.h"

static char alternate[128 * KIB];
static volatile bool ran, was_on_alternate, was_blocked, had_mask;

static void observe(int number)
{
    char here;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    was_on_alternate = (uintptr_t)&here - (uintptr_t)alternate < sizeof alternate;
    was_blocked = sigismember(&mask, number);
    had_mask = sigismember(&mask, SIGWINCH) && !sigismember(&mask, SIGHUP);
    ran = true;
    *(char *)cold_buffer() = 1;
}

static void try_flags(int number, int flags)
{
    struct sigaction action = {.sa_handler = observe, .sa_flags = flags}, after;
    sigaddset(&action.sa_mask, SIGWINCH);
    ran = false;
    CHECK(sigaction(number, &action, NULL) == 0 && raise(number) == 0 && ran && had_mask);
    CHECK(was_on_alternate == !!(flags & SA_ONSTACK));
    CHECK(was_blocked == !(flags & SA_NODEFER));
    CHECK(sigaction(number, NULL, &after) == 0);
    CHECK(after.sa_handler == (flags & SA_RESETHAND ? SIG_DFL : observe));
}

static void try_all(void)
{
    static const int numbers[] = {SIGSEGV, SIGSYS, SIGBUS, SIGUSR1};
    static const int flags[] = {0, SA_RESETHAND, SA_NODEFER, SA_ONSTACK,
                                SA_RESETHAND | SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < COUNT(numbers); i++)
        for (size_t j = 0; j < COUNT(flags); j++)
            try_flags(numbers[i], flags[j]);
}

int main(void)
{
    cold_buffer(); // so that the handler does not allocate
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    REPEAT_WHILE_CHURNING(try_all);
}
