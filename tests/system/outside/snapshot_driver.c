/* snapshot_driver PID: takes a snapshot, says "ready", and holds it until its input ends.
 * snapshot_driver: stops a writer just as the kernel has rewound its call. That state lasts for an
 * instant, so it is brought about here. */
#include "tools/outside/interrupted_calls.h"
#include "tools/outside/snapshot.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static struct snapshot snapshot;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

static void take(pid_t pid)
{
    struct problem problem = {""};
    require(snapshot_take(&snapshot, pid, getppid(), &problem), problem.text);
}

static void rewind_and_mend(void *injector, struct tracee *tracee)
{
    struct user_regs_struct *registers = &tracee->registers;
    require((long)registers->rax == RESTART_IF_ASKED, "the writer is blocked");
    registers->rax = registers->orig_rax;
    registers->rip -= 2;
    ptrace(PTRACE_SETREGS, tracee->id, 0, registers);
    interrupted_call_mend(injector, tracee);
}

static void await_sleep(pid_t pid)
{
    for (struct proc_status status; proc_read_status(pid, &status) && status.state != 'S';)
        gl_sleep_ns(GL_MS);
}

static void stop_rewound_writer(void)
{
    static const char text[] = "every byte of this";
    static char page[GL_PAGE];
    int ends[2];
    int status = 0;
    require(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, GL_PAGE) == GL_PAGE &&
                write(ends[1], page, sizeof page) == sizeof page,
            "filling the pipe");
    pid_t writer = fork();
    close(ends[writer != 0]);
    if (writer == 0)
        _exit(write(ends[1], text, sizeof text) != sizeof text);
    take(writer);
    await_sleep(writer);
    snapshot.tracer.on_stop = rewind_and_mend;
    require(tracer_stop(&snapshot.tracer) == STOP_DONE, "the stop");
    tracer_release(&snapshot.tracer);
    require(read(ends[0], page, sizeof page) == sizeof page, "emptying the pipe");
    require(read(ends[0], page, sizeof page) == sizeof text && strcmp(page, text) == 0,
            "the text arrives whole");
    require(waitpid(writer, &status, 0) == writer && status == 0, "the writer has its count");
}

int main(int argc, char **argv)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    if (argc == 1) {
        stop_rewound_writer();
    } else {
        take((pid_t)strtol(argv[1], NULL, 10));
        require(write(STDOUT_FILENO, "ready\n", 6) == 6 && getchar() == EOF, "waiting");
    }
    snapshot_free(&snapshot);
    return 0;
}
