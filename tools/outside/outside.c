/* Each report is made by a worker process. Its end frees all that the report needed, a damaged core
 * cannot take the command with it, and it outlives a command that is killed for long enough to
 * leave the target as it was. */
#include "tools/outside/outside.h"

#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/outside/core_file.h"
#include "tools/outside/inspection.h"
#include "tools/outside/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How many snapshots are taken while a thread is caught in the middle of changing the heap. */
enum { TRIES_WHILE_DOUBTFUL = 3, TRIES_WHILE_UNREADABLE = 6 };

struct verdict {
    bool given, good;
    struct problem problem;
};

static void die_with(pid_t requester)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != requester)
        _exit(EXIT_ERROR);
}

static bool report_on_core(const struct outside_request *request, pid_t requester, int fd,
                           struct problem *problem)
{
    static struct target target;
    static struct inspection inspection;
    inspection = (struct inspection){.target = &target, .request = request};
    die_with(requester);
    return core_file_open(&target, request->core, request->root, problem) &&
           inspection_find_blocks(&inspection, problem) &&
           inspection_find_pointers(&inspection, problem) &&
           inspection_write(&inspection, fd, problem);
}

/* Signals for the command's group, session or name must not end the worker, and a reader of the
 * command's output must not wait for it. */
static void leave_requester(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "heap-snapshot");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
}

static bool report_on_process(const struct outside_request *request, pid_t requester, int fd,
                              struct problem *problem)
{
    static struct snapshot snapshot;
    static struct inspection inspection;
    bool good = false;
    leave_requester();
    for (int tries = 1;; tries++) {
        inspection = (struct inspection){.target = &snapshot.target, .request = request};
        good = snapshot_take(&snapshot, request->pid, requester, problem) &&
               inspection_find_blocks(&inspection, problem);
        if (!inspection.layout.unsettled || snapshot.target.lost ||
            tries >= (good ? TRIES_WHILE_DOUBTFUL : TRIES_WHILE_UNREADABLE))
            break;
        heap_layout_free(&inspection.layout);
        snapshot_free(&snapshot);
    }
    good = good && inspection_find_pointers(&inspection, problem);
    if (!request->contents) {
        snapshot_release(&snapshot);
        die_with(requester);
    }
    good = good && inspection_write(&inspection, fd, problem);
    snapshot_release(&snapshot);
    return good;
}

static bool run_worker(const struct outside_request *request, int fd, struct verdict *verdict,
                       struct problem *problem)
{
    pid_t requester = getpid();
    fflush(NULL);
    pid_t worker = fork();
    if (worker < 0)
        return complain(problem, "cannot fork: %s", strerror(errno));
    if (worker == 0) {
        verdict->good = (request->core != NULL ? report_on_core : report_on_process)(
            request, requester, fd, &verdict->problem);
        verdict->given = true;
        _exit(0);
    }
    int status = 0;
    while (waitpid(worker, &status, 0) < 0 && errno == EINTR)
        continue;
    if (verdict->given)
        return verdict->good || complain(problem, "%s", verdict->problem.text);
    if (WIFSIGNALED(status))
        return complain(problem, "the reader was ended by signal %d (%s)", WTERMSIG(status),
                        strsignal(WTERMSIG(status)));
    return complain(problem, "the reader ran out of memory");
}

bool outside_inspect(const struct outside_request *request, struct bytes *stream,
                     struct problem *problem)
{
    *stream = (struct bytes){0};
    struct problem cause;
    int fd = memfd_create("report", MFD_CLOEXEC);
    struct verdict *verdict =
        mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool good = fd >= 0 && verdict != MAP_FAILED ? run_worker(request, fd, verdict, &cause)
                                                 : complain(&cause, "%s", strerror(errno));
    if (good) {
        lseek(fd, 0, SEEK_SET);
        good = input_read(fd, STREAM_LIMIT_MIB, stream, &cause);
    }
    if (verdict != MAP_FAILED)
        munmap(verdict, sizeof *verdict);
    gl_close(&fd);
    if (good)
        return true;
    return request->core != NULL ? complain(problem, "%s: %s", request->core, cause.text)
                                 : complain(problem, "process %d: %s", request->pid, cause.text);
}
