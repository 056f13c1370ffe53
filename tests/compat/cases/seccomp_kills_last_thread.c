// A filter kills the only thread of a child, whose parent must learn that it died by SIGSYS.
#include "kernel.h"
#include <sys/resource.h>

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
        filter_call(SYS_getpgid, SECCOMP_RET_KILL_THREAD);
        churn(32 * MIB);
        _exit(getpgid(0) < 0);
    }
    int status = wait_status(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
    churn_with_locals(LEAK_BYTES);
}
