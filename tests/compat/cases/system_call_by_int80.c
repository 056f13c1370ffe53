// Makes 32-bit system calls with int 0x80, as old inline assembly does.
#include "case.h"

enum { I386_GETPID = 20 }; // writev on x86-64

static void call_getpid(void)
{
    long result = I386_GETPID, second_argument = 42;
    __asm__ volatile("int $0x80"
                     : "+a"(result), "+c"(second_argument)
                     :
                     : "r8", "r9", "r10", "r11", "memory");
    CHECK(result == getpid() && second_argument == 42);
}

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        call_getpid();
        _exit(0);
    }
    if (wait_status(child) != 0)
        skip("no 32-bit system calls");
    REPEAT_WHILE_CHURNING(call_getpid);
}
