// Sends blocks that cannot be read once the call has returned, from a thread that could not survive
// a fault. An inline mprotect stands for a receiver that protects the block at the worst moment.
#include "case.h"

#include <sys/syscall.h>
#include <sys/uio.h>

static void protect_inline(void *page, long protection)
{
    long result = SYS_mprotect;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(page), "S"(PAGE), "d"(protection)
                     : "rcx", "r11", "memory");
    CHECK(result == 0);
}

static void *send_protected_block(void *unused)
{
    int sink = open("/dev/null", O_WRONLY);
    void *block = NULL;
    CHECK(posix_memalign(&block, PAGE, PAGE) == 0);
    protect_inline(block, PROT_NONE);
    mask_signal(SIG_BLOCK, SIGSEGV);
    CHECK(write(sink, block, 100) == 100);
    CHECK(writev(sink, &(struct iovec){block, 100}, 1) == 100 && close(sink) == 0);
    mask_signal(SIG_UNBLOCK, SIGSEGV);
    protect_inline(block, PROT_READ | PROT_WRITE);
    free(block);
    return NULL;
}

int main(void)
{
    const char *options = getenv("GLEANER_OPTIONS") ?: "";
    static const char *const searching[] = {"mode=", "free=", "verify=", "control=", "dump="};
    for (size_t i = 0; i < COUNT(searching); i++)
        if (strstr(options, searching[i]))
            skip("these options may have messages searched");
    send_protected_block(NULL);
    churn(LEAK_BYTES / 8);
    join_thread(start_thread(send_protected_block, NULL));
}
