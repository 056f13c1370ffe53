/* doctor_system.c - what this kernel and this sandbox allow. */
#include "scan/barrier/probe.h"
#include "scan/os/permits.h"
#include "tools/doctor/doctor.h"
#include "tools/io/terminal.h"
#include "tools/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROBE_TIMEOUT_S = 10, REASON_MAX = 256 };

/* Returns NULL, or the reason why the feature is missing. */
typedef const char *probe(int variant);

/* Probes in a child, since a seccomp filter may kill for a system call that it does not know.
 * Returns NULL, or the reason for the caller to free. */
static char *try_in_child(probe *attempt, int variant)
{
    char *shared =
        mmap(NULL, REASON_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(PROBE_TIMEOUT_S);
        const char *reason = attempt(variant);
        snprintf(shared, REASON_MAX, "%s", reason != NULL ? reason : "");
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fail(EXIT_ERROR, "cannot run a probe: %s", strerror(errno));
    char *reason = NULL;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        reason = text_of("a seccomp filter kills the process for trying");
    else if (WIFSIGNALED(status))
        reason = text_of("the probe died: %s", strsignal(WTERMSIG(status)));
    else if (*shared != '\0')
        reason = text_of("%s", shared);
    munmap(shared, REASON_MAX);
    return reason;
}

static const char *probe_barrier(int kind)
{
    const char *reason = gl_barrier_probe((enum gl_barrier_kind)kind);
    return reason == NULL && kind == GL_BARRIER_MPROTECT ? gl_barrier_probe_data_limit() : reason;
}

void examine_barriers(struct findings *findings)
{
    static const char *const mechanisms[GL_BARRIER_KINDS] = {
        [GL_BARRIER_MPROTECT] = "page protection, with system calls dispatched",
        [GL_BARRIER_UFFD] = "asynchronous write protection",
        [GL_BARRIER_SNAPSHOT] = "marking in a copy-on-write clone",
        [GL_BARRIER_NONE] = "marking with the world stopped",
        [GL_BARRIER_OPTIMISTIC] = "rescanning, which parking uses where uffd is unavailable",
    };
    for (enum gl_barrier_kind kind = 0; kind < GL_BARRIER_KINDS; kind++) {
        char *reason = try_in_child(probe_barrier, (int)kind);
        if (reason == NULL)
            findings_add(findings, gl_barrier_name(kind), HEALTH_OK, "%s", mechanisms[kind]);
        else
            findings_add(findings, gl_barrier_name(kind), HEALTH_WARNING, "unavailable: %s",
                         reason);
        free(reason);
    }
}

static void examine_library(struct findings *findings)
{
    char *library = launch_find_library();
    if (library != NULL)
        findings_add(findings, "library", HEALTH_OK, "%s", library);
    else
        findings_add(findings, "library", HEALTH_FATAL, "no libgleaner.so goes with this command");
    free(library);
}

static void examine_proc(struct findings *findings)
{
    static const struct {
        const char *path;
        enum health without;
        const char *use;
    } files[] = {
        {"/proc/self/maps", HEALTH_FATAL, "no cycle can find its roots"},
        {"/proc/self/task", HEALTH_FATAL, "no cycle can find the threads"},
        {"/proc/self/pagemap", HEALTH_WARNING, "untouched pages cannot be skipped"},
        {"/proc/self/mem", HEALTH_WARNING, "inaccessible mappings cannot be scanned"},
        {"/proc/net/unix", HEALTH_WARNING, "commands that take a pid cannot find its socket"},
    };
    size_t before = findings->count;
    for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++) {
        int fd = open(files[i].path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            close(fd);
        else
            findings_add(findings, "proc", files[i].without, "%s: %s, so %s", files[i].path,
                         strerror(errno), files[i].use);
    }
    if (findings->count == before)
        findings_add(findings, "proc", HEALTH_OK, "maps, task, pagemap and mem are readable");
}

static const char *probe_safe_read(int unused)
{
    int copy = 0;
    struct iovec from = {&unused, sizeof(unused)}, to = {&copy, sizeof(copy)};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 ? strerror(errno) : NULL;
}

static void examine_filter(struct findings *findings)
{
    char *names = NULL;
    for (size_t i = 0; gl_permits_refused(i) != NULL; i++)
        list_append(&names, ", ", gl_permits_refused(i));
    if (gl_permits_objection() != NULL)
        findings_add(findings, "seccomp", HEALTH_FATAL, "%s, so no cycle can run",
                     gl_permits_objection());
    else if (names != NULL)
        findings_add(findings, "seccomp", HEALTH_OK,
                     "a filter is in force; gleaner does without %s", names);
    else if (prctl(PR_GET_SECCOMP) > 0)
        findings_add(findings, "seccomp", HEALTH_OK,
                     "a filter is in force, and kills for no call of gleaner's");
    else
        findings_add(findings, "seccomp", HEALTH_OK, "no filter");
    free(names);
}

static void examine_sandbox(struct findings *findings)
{
    examine_filter(findings);
    char *reason = try_in_child(probe_safe_read, 0);
    if (reason == NULL)
        findings_add(findings, "safe reads", HEALTH_OK, "process_vm_readv works");
    else
        findings_add(findings, "safe reads", HEALTH_WARNING, "process_vm_readv: %s", reason);
    free(reason);
}

/* A static command has a glibc of its own, which is not the one that programs get. */
static char *host_glibc(void)
{
    if (getauxval(AT_BASE) != 0)
        return text_of("glibc %s", gnu_get_libc_version());
    char line[64] = "an unknown C library";
    FILE *answer = popen("getconf GNU_LIBC_VERSION 2>&-", "re"); /* NOLINT(cert-env33-c): fixed */
    if (answer != NULL && fgets(line, sizeof line, answer) != NULL)
        line[strcspn(line, "\n")] = '\0';
    if (answer != NULL)
        pclose(answer);
    return text_of("%s", line);
}

void examine_system(struct findings *findings)
{
    struct utsname system = {0};
    uname(&system);
    gl_permits_init(); /* from here on, the probes leave out what the library would */
    char *glibc = host_glibc();
    findings_add(findings, "platform", HEALTH_OK, "%s %s on %s, %s", system.sysname, system.release,
                 system.machine, glibc);
    free(glibc);
    examine_library(findings);
    examine_proc(findings);
    examine_sandbox(findings);
}
