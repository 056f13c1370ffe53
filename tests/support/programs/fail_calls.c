// fail_calls NUMBER ERRNO FIRST COUNT [KEY=VALUE]... PROGRAM [ARGUMENT]...
// Runs PROGRAM under ptrace and makes COUNT system calls of one kind fail, from the FIRST on.
// Unlike strace's injection, it counts across threads and leaves out the loader's calls. It ends
// by printing to stderr how many such calls were made.
#include "case.h"
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>

static long number, error, first, count, seen;

static void on_system_call(pid_t thread)
{
    static bool loaded;
    struct __ptrace_syscall_info call;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) <= 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    loaded |= call.entry.nr == SYS_munmap; // the loader's last act is to unmap its cache
    // By this call the mprotect barrier would notice the tracer, and end.
    bool betrays = call.entry.nr == SYS_getrusage && call.entry.args[0] == RUSAGE_THREAD;
    if (!betrays &&
        (!loaded || (long)call.entry.nr != number || ++seen < first || seen - first >= count))
        return;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, 0, &registers) == 0) {
        registers.orig_rax = -1; // skips the call, leaving rax as its result
        registers.rax = betrays ? -ENOSYS : -error;
        ptrace(PTRACE_SETREGS, thread, 0, &registers);
    }
}

static pid_t start_traced(char **words)
{
    pid_t child = fork();
    if (child == 0) {
        while (strchr(*words, '=') && **words != '/')
            putenv(*words++);
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            skip("no ptrace");
        execv(*words, words);
        CHECK(!"exec failed");
    }
    int status = wait_status(child);
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    CHECK(ptrace(PTRACE_SETOPTIONS, child, 0, options) == 0);
    CHECK(ptrace(PTRACE_SYSCALL, child, 0, 0) == 0);
    return child;
}

int main(int argc, char **argv)
{
    CHECK(argc > 5);
    long *settings[] = {&number, &error, &first, &count};
    for (size_t i = 0; i < COUNT(settings); i++)
        *settings[i] = strtol(argv[i + 1], NULL, 10);
    pid_t child = start_traced(argv + 5);
    for (;;) {
        int status;
        pid_t thread = waitpid(-1, &status, __WALL);
        CHECK(thread > 0);
        if (WIFSTOPPED(status)) {
            long stop = WSTOPSIG(status);
            if (stop == (SIGTRAP | 0x80))
                on_system_call(thread);
            bool is_ours = (stop & 0x7f) == SIGTRAP || stop == SIGSTOP;
            ptrace(PTRACE_SYSCALL, thread, 0, is_ours ? 0 : stop);
        } else if (thread == child) {
            fprintf(stderr, "calls: %ld\n", seen);
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
    }
}
