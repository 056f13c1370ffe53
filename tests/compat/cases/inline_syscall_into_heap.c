// Reads into heap buffers with its own syscall instruction, as liburing, Breakpad
// and Rust programs that use rustix do.
#include "case.h"
#include <sys/syscall.h>

static int ends[2];

static long raw_read(long fd, void *buffer, size_t size)
{
    long result = SYS_read;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(fd), "S"(buffer), "d"(size)
                     : "rcx", "r11", "memory");
    return result;
}

static void transfer(void)
{
    static char sent[PAGE];
    memset(sent, sent[0] + 1, PAGE);
    char *buffer = cold_buffer();
    CHECK(write(ends[1], sent, PAGE) == PAGE);
    CHECK(raw_read(ends[0], buffer, PAGE) == PAGE && memcmp(buffer, sent, PAGE) == 0);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    REPEAT_WHILE_CHURNING(transfer);
}
