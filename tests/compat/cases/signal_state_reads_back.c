// Reads back its handlers, its mask and its alternate stack and finds what it set, as runtimes
// that chain to earlier handlers (the JVM, Go, Rust) expect.
#include "case.h"

static const int numbers[] = {SIGSEGV, SIGSYS, SIGBUS, SIGUSR2};

static void never_called(int number)
{
    CHECK(!"stray signal");
}

static void read_back_handlers(void)
{
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction set = {.sa_handler = never_called, .sa_flags = SA_RESTART}, old;
        sigaddset(&set.sa_mask, SIGSYS);
        CHECK(sigaction(numbers[i], &set, &old) == 0 && old.sa_handler == SIG_DFL);
        CHECK(sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == never_called);
        CHECK((old.sa_flags & (SA_RESTART | SA_SIGINFO | SA_ONSTACK | SA_NODEFER)) == SA_RESTART);
        CHECK(sigismember(&old.sa_mask, SIGSYS) && !sigismember(&old.sa_mask, SIGSEGV));
        CHECK(signal(numbers[i], SIG_IGN) == never_called);
        CHECK(sysv_signal(numbers[i], SIG_DFL) == SIG_IGN);
    }
}

static bool is_blocked(int number)
{
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, number);
}

static void *inherit_mask(void *number)
{
    CHECK(is_blocked(*(const int *)number));
    return NULL;
}

static void read_back_mask(void)
{
    for (size_t i = 0; i < COUNT(numbers); i++) {
        CHECK(!is_blocked(numbers[i]));
        mask_signal(SIG_BLOCK, numbers[i]);
        *(char *)cold_buffer() = 1;
        CHECK(is_blocked(numbers[i]));
        join_thread(start_thread(inherit_mask, (void *)&numbers[i]));
        mask_signal(SIG_UNBLOCK, numbers[i]);
    }
}

static void read_back_stack(void)
{
    static char memory[64 * KIB];
    stack_t old, own = {.ss_sp = memory, .ss_size = sizeof memory};
    CHECK(sigaltstack(&own, &old) == 0 && old.ss_flags == SS_DISABLE);
    *(char *)cold_buffer() = 1;
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old) == 0);
    CHECK(old.ss_sp == memory && old.ss_size == sizeof memory && old.ss_flags == 0);
    *(char *)cold_buffer() = 1;
    usleep(500);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(read_back_handlers, read_back_mask, read_back_stack);
}
