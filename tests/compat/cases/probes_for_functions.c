// Finds out at run time what this glibc has, as gnulib, libgcc and portable binaries do.
// flags: -ldl
#include "case.h"

#pragma weak pthread_cancel
#pragma weak pthread_once

int main(void)
{
    CHECK(!escape((void *)pthread_cancel) == !escape((void *)pthread_once));
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    const char *const names[] = {"_Fork", "getrandom", "close_range", "epoll_pwait2", "preadv2"};
    for (size_t i = 0; i < COUNT(names); i++)
        CHECK(!dlsym(RTLD_DEFAULT, names[i]) == !dlsym(libc, names[i]));
    churn(LEAK_BYTES);
}
