// The process's first pthread_cancel goes to a thread that has disabled cancellation, and sleeps in
// an inline system call whose number its code does not tell.
#include "kernel.h"

static NOINLINE long call_inline(const volatile long *number, const void *first)
{
    long result;
    __asm__ volatile("mov (%1), %%rax; syscall"
                     : "=&a"(result)
                     : "r"(number), "D"(first), "S"(0L)
                     : "rcx", "r11", "memory");
    return result;
}

static volatile int disabled;

static void *sleep_regardless(void *unused)
{
    CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0);
    increment(&disabled);
    return (void *)call_inline(&(long){SYS_nanosleep}, &(struct timespec){0, 400000000});
}

int main(void)
{
    pthread_t thread = start_thread(sleep_regardless, NULL);
    do
        CHECK(usleep(100000) == 0);
    while (!disabled);
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == NULL);
    churn(LEAK_BYTES);
}
