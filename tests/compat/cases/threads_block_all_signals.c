// Workers block every signal and go on using the heap, as the threads of xz, QEMU
// and libuv's pool do.
#include "case.h"

static void work(void)
{
    memset(cold_buffer(), 'w', PAGE);
    churn_with_locals(KIB);
    usleep(100);
}

static void work_after_pthread_sigmask(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    work();
}

static void work_after_sigprocmask(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    work();
}

int main(void)
{
    REPEAT_WHILE_CHURNING(work_after_pthread_sigmask, work_after_sigprocmask);
}
