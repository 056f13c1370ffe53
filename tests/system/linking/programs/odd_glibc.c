// Stands in for a glibc that breaks one of gleaner's assumptions, allocates, and exits 0 if no
// collector thread has started.
// flags: -rdynamic
#include "case.h"
#include <sys/stat.h>

#ifdef FREE_SIGNAL
int first_free_signal(void) __asm__("__libc_current_sigrtmin");

int first_free_signal(void)
{
    return 33;
}
#else
int save_nothing_readable(void *buffer) __asm__("_setjmp");

int save_nothing_readable(void *buffer)
{
    memset(buffer, 0xab, 64);
    return 0;
}
#endif

int main(void)
{
    churn(16 * MIB);
    struct stat tasks;
    CHECK(stat("/proc/self/task", &tasks) == 0);
    return tasks.st_nlink != 3;
}
