// A daemon that ignores every signal hands that down through fork or vfork, and exec. A child whose
// exec fails goes on working.
#include "case.h"

static const int faults[] = {SIGSEGV, SIGBUS, SIGSYS};

static void run_shell(void)
{
    execl("/bin/sh", "sh", "-c", "kill -SEGV $$; kill -BUS $$; kill -SYS $$", NULL);
    _exit(1);
}

int main(void)
{
    for (size_t i = 0; i < COUNT(faults); i++)
        CHECK(signal(faults[i], SIG_IGN) != SIG_ERR);
    churn(FORK_LEAK_BYTES);
    pid_t child = vfork();
    if (child == 0)
        run_shell();
    CHECK(wait_status(child) == 0);
    if ((child = fork()) == 0)
        run_shell();
    CHECK(wait_status(child) == 0);

    if ((child = fork()) == 0) {
        CHECK(execl("/", "/", NULL) < 0);
        ballast_build();
        churn_with_locals(FORK_LEAK_BYTES);
        ballast_check();
        _exit(0);
    }
    CHECK(wait_status(child) == 0);
}
