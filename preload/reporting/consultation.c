#include "preload/reporting/consultation.h"

#include "preload/linker/symbols.h"
#include "scan/cycle/clone.h"
#include "scan/os/bounds.h"
#include "scan/os/cpu.h"
#include "scan/os/lines.h"
#include "scan/os/own.h"
#include "scan/os/permits.h"
#include "scan/os/signal.h"
#include "scan/os/text.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (32 * GL_KIB)
#define PATIENCE_NS (30 * GL_SECOND)

struct consultation {
    int stream, answer;
    char *stacks; /* of the child, and then of the grandchild */
};

/* Anyone may have put a file beside a library that was copied to /tmp. */
static bool is_trusted(const char *path, const char *library)
{
    struct stat command, own;
    return gl_sys(SYS_stat, path, &command) == 0 && gl_sys(SYS_stat, library, &own) == 0 &&
           (command.st_uid == 0 || command.st_uid == own.st_uid);
}

static void execute(void *argument)
{
    static const char *const places[] = {"", "../bin/", "../../bin/"};
    const struct consultation *consultation = argument;
    gl_sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    /* The service threads' descriptors begin at 0. */
    long stream = gl_sys(SYS_fcntl, consultation->stream, F_DUPFD, STDERR_FILENO + 1);
    long answer = gl_sys(SYS_fcntl, consultation->answer, F_DUPFD, STDERR_FILENO + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        gl_sys(SYS_close, fd);
        if (gl_sys(SYS_fcntl, fd == STDIN_FILENO ? stream : answer, F_DUPFD, fd) != fd)
            return;
    }
    const char *library = gl_own_module()->l_name, *slash = strrchr(library, '/');
    const char *const arguments[] = {"gleaner", "report", "--format=json", "-", NULL};
    char path[GL_PATH_MAX];
    for (size_t i = 0; *library == '/' && i < GL_COUNT(places); i++) {
        gl_format(path, sizeof path, "%.*s/%sgleaner", (int)(slash - library), library, places[i]);
        if (is_trusted(path, library))
            gl_sys(SYS_execve, path, arguments, &arguments[GL_COUNT(arguments) - 1]);
    }
}

static long start_child(void (*body)(void *), struct consultation *consultation, char *stack)
{
    return gl_cpu_clone(CLONE_VM | CLONE_VFORK, stack + STACK_BYTES, NULL, NULL, body,
                        consultation);
}

/* After an exec, a child ends with SIGCHLD whatever it was cloned with. This one takes that. It
 * gives up when the program is about to exec, whose next image would inherit it. */
static void stand_between(void *argument)
{
    struct consultation *consultation = argument;
    gl_sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    uint64_t deadline_ns = gl_clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    long child = start_child(execute, consultation, consultation->stacks + STACK_BYTES);
    while (child > 0 && gl_sys(SYS_wait4, child, NULL, __WALL | WNOHANG, NULL) == 0) {
        if (!gl_clone_is_allowed() || gl_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            gl_sys(SYS_kill, child, SIGKILL);
        gl_sleep_ns(2 * GL_MS);
    }
}

/* The totals come before the entries, and inside a string a quote would be escaped. */
static void read_totals(int answer, struct gl_amount *leaked)
{
    char start[GL_PAGE] = "";
    struct gl_amount found = {0};
    if (gl_sys(SYS_pread64, answer, start, sizeof start - 1, 0) > 0 &&
        gl_line_field(start, ",\"leaked_bytes\":", 10, &found.bytes) &&
        gl_line_field(start, ",\"leaked_blocks\":", 10, &found.blocks))
        *leaked = found;
}

void gl_leaks_after_suppressions(int stream, struct gl_amount *leaked)
{
    struct consultation consultation = {stream,
                                        (int)gl_sys(SYS_memfd_create, "gleaner", MFD_CLOEXEC),
                                        gl_own_alloc(2 * STACK_BYTES)};
    if (gl_clone_reserve() && consultation.answer >= 0 && consultation.stacks &&
        gl_permits_call(SYS_execve) && gl_sys(SYS_lseek, stream, 0, SEEK_SET) == 0) {
        uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
        long child = start_child(stand_between, &consultation, consultation.stacks);
        if (child > 0)
            gl_sys(SYS_wait4, child, NULL, __WALL, NULL);
        gl_signal_mask(SIG_SETMASK, mask);
        read_totals(consultation.answer, leaked);
    }
    gl_clone_unreserve();
    gl_own_free(consultation.stacks, 2 * STACK_BYTES);
    gl_close(&consultation.answer);
}
