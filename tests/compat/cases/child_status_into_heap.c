// Collects its children's statuses into heap records, as job tables in shells and make do. A
// wait that fails with EFAULT has already reaped the child.
#include "case.h"
#include <sys/resource.h>

static pid_t start_child(int code)
{
    pid_t child = fork();
    if (child == 0) {
        usleep(5000);
        _exit(code);
    }
    CHECK(child > 0);
    return child;
}

static void reap(void)
{
    int *status = cold_buffer();
    struct rusage *usage = cold_buffer();
    pid_t child = start_child(7);
    CHECK(wait4(child, status, 0, usage) == child);
    CHECK(WIFEXITED(*status) && WEXITSTATUS(*status) == 7 && usage->ru_maxrss > 0);

    siginfo_t *info = cold_buffer();
    child = start_child(9);
    CHECK(waitid(P_PID, child, info, WEXITED) == 0 && info->si_status == 9);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(reap);
}
