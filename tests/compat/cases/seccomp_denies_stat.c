// Keeps blocks only in epoll, under a filter that fails the calls which say what a descriptor is.
#include "epoll.h"
#include "kernel.h"

int main(void)
{
    filter_call(SYS_statx, SECCOMP_RET_ERRNO | EPERM);
    filter_call(SYS_fstat, SECCOMP_RET_ERRNO | EPERM);
    keep_blocks_in_epoll();
}
