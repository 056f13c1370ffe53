// A filter traps one call. The handler checks the context, as Chromium's does, and emulates it.
#include "kernel.h"

static void emulate(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK((greg_t)info->si_call_addr == registers[REG_RIP] && registers[REG_RAX] == SYS_access);
    registers[REG_RAX] = -EDOM;
}

static void call_access(void)
{
    CHECK(access("/", F_OK) == -1 && errno == EDOM);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = emulate, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSYS, &action, NULL) == 0);
    filter_call(SYS_access, SECCOMP_RET_TRAP);
    REPEAT_WHILE_CHURNING(call_access);
}
