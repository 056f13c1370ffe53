// Has seccomp trap one call and emulates it in a SIGSYS handler, as the sandboxes of browsers
// do. It has to survive; its leaks need not be reclaimed.
// max-rss-mib: 512
#include "kernel.h"
#include <ucontext.h>

enum { EMULATED = 424242, CODE_SECCOMP = 1 };

static void emulate(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_code == CODE_SECCOMP && info->si_syscall == SYS_getppid);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = EMULATED;
}

static void call_trapped(void)
{
    CHECK(getppid() == EMULATED);
    CHECK(getcwd(cold_buffer(), PAGE) != NULL);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = emulate, .sa_flags = SA_SIGINFO};
    ballast_build();
    churn_with_locals(32 * MIB);
    CHECK(sigaction(SIGSYS, &action, NULL) == 0);
    filter_call(SYS_getppid, SECCOMP_RET_TRAP);
    REPEAT_WHILE_CHURNING(call_trapped);
}
