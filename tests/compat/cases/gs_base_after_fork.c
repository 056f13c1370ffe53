// Keeps its state only in the GS base, as some runtimes do, and goes on in forked children:
// one as it is, and one that can start no thread.
#include "kernel.h"
#include <asm/prctl.h>

static NOINLINE void plant(void)
{
    void **slots = calloc(CANARIES, sizeof *slots);
    plant_canaries(slots, CANARIES);
    CHECK(inline_syscall(SYS_arch_prctl, ARCH_SET_GS, (long)slots, 0, 0) == 0);
}

int main(void)
{
    plant();
    scrub();
    pid_t child = fork();
    if (child == 0 && (child = fork()) == 0) {
        filter_call(SYS_clone3, SECCOMP_RET_ERRNO | EAGAIN);
        filter_call(SYS_clone, SECCOMP_RET_ERRNO | EAGAIN);
    }
    churn(LEAK_BYTES);
    void **slots = NULL;
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &slots) == 0 && slots);
    check_canaries(slots, CANARIES);
    CHECK(child == 0 || wait_status(child) == 0);
}
