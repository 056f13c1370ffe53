// Has getsockopt and many other small queries store their results in the heap, as any program
// does whose state lives in one big context structure.
#include "case.h"
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>

static void query_sockets(void)
{
    int *ends = cold_buffer(), *type = cold_buffer();
    socklen_t *length = cold_buffer();
    *length = sizeof *type;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, type, length) == 0 && *type == SOCK_STREAM);
    CHECK(getsockname(ends[0], cold_buffer(), length) == 0 && *length == sizeof(sa_family_t));
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void query_process(void)
{
    CHECK(uname(cold_buffer()) == 0 && sysinfo(cold_buffer()) == 0);
    CHECK(getrusage(RUSAGE_SELF, cold_buffer()) == 0 && times(cold_buffer()) != -1);
    CHECK(getrlimit(RLIMIT_STACK, cold_buffer()) == 0);
    CHECK(getresuid(cold_buffer(), cold_buffer(), cold_buffer()) == 0);
    CHECK(sched_getaffinity(0, sizeof(cpu_set_t), cold_buffer()) == 0);
    CHECK(prctl(PR_GET_NAME, cold_buffer()) == 0);
    CHECK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, cold_buffer()) == 0);
    CHECK(sigprocmask(SIG_BLOCK, NULL, cold_buffer()) == 0 && sigpending(cold_buffer()) == 0);
    CHECK(sigaltstack(NULL, cold_buffer()) == 0);
    CHECK(readlink("/proc/self/exe", cold_buffer(), PAGE) > 0);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(query_sockets, query_process);
}
