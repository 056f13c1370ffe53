// Passes heap buffers to the kernel through syscall(2), as libuv and programs
// older than glibc's wrappers for getdents64 and getrandom do.
#include "case.h"
#include <sys/syscall.h>

static int directory;

static void call_kernel(void)
{
    CHECK(lseek(directory, 0, SEEK_SET) == 0);
    CHECK(syscall(SYS_getdents64, directory, cold_buffer(), PAGE) > 0);
    CHECK(syscall(SYS_getrandom, cold_buffer(), 64L, 0) == 64);
}

int main(void)
{
    directory = open(".", O_RDONLY | O_DIRECTORY);
    REPEAT_WHILE_CHURNING(call_kernel);
}
