// A blocking write is still complete when a filter keeps everyone from asking whether it blocks.
#include "kernel.h"

static int ends[2];

static void *read_slowly(void *unused)
{
    static char piece[64 * KIB];
    while (read(ends[0], piece, sizeof piece) > 0)
        usleep(300);
    return NULL;
}

static void write_all(void)
{
    static char bytes[MIB];
    CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    filter_call(SYS_fcntl, SECCOMP_RET_ERRNO | EPERM);
    start_thread(read_slowly, NULL);
    REPEAT_WHILE_CHURNING(write_all);
}
