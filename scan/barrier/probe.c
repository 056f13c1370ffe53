#include "scan/barrier/probe.h"

#include "scan/barrier/uffd.h"
#include "scan/os/own.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define TRIAL_BYTES (32 * GL_KIB)

/* Whether a process can be cloned, and lives through a call that a filter might kill for. */
static bool clone_survives(long number)
{
    int status = -1;
    long child = gl_sys(SYS_clone, 0);
    if (child == 0) {
        gl_sys(SYS_prctl, PR_SET_DUMPABLE, 0);
        gl_sys(number, -1);
        gl_sys(SYS_exit_group, 0);
    }
    while (child > 0 && gl_sys(SYS_wait4, child, &status, __WCLONE) == -EINTR)
        continue;
    return status == 0;
}

static void add_up(void *total, struct gl_range range)
{
    *(size_t *)total += range.end - range.start;
}

static bool sees_one_write(int fd, volatile char *memory)
{
    struct gl_range pages = {(uintptr_t)memory, (uintptr_t)memory + TRIAL_BYTES};
    size_t first = 0, second = 0;
    memory[0] = memory[GL_PAGE] = 1;
    if (!gl_uffd_register(fd, pages) || gl_pages_each_written(pages, true, add_up, &first) < 0)
        return false;
    memory[GL_PAGE] = 2;
    return gl_pages_each_written(pages, false, add_up, &second) == 0 && first >= 2 * GL_PAGE &&
           second == GL_PAGE;
}

bool gl_barrier_probe_clones(enum gl_barrier_kind kind)
{
    return kind == GL_BARRIER_SNAPSHOT ||
           (kind == GL_BARRIER_UFFD && gl_sys(SYS_prctl, PR_GET_SECCOMP) != 0);
}

static const char *probe_uffd(void)
{
    if (gl_barrier_probe_clones(GL_BARRIER_UFFD) && !clone_survives(SYS_userfaultfd))
        return "a seccomp filter forbids userfaultfd";
    int fd = gl_uffd_open();
    if (fd == -EINVAL)
        return "the kernel has no asynchronous write protection (Linux 6.7)";
    if (fd < 0)
        return "userfaultfd is refused, by a seccomp filter or the kernel's configuration";
    gl_proc_open();
    char *memory = gl_own_alloc(TRIAL_BYTES);
    bool works = memory && sees_one_write(fd, memory);
    gl_close(&fd);
    gl_own_free(memory, TRIAL_BYTES);
    return works ? NULL : "written pages cannot be read back from /proc/self/pagemap";
}

const char *gl_barrier_probe_data_limit(void)
{
    struct rlimit data = {RLIM_INFINITY, RLIM_INFINITY};
    gl_sys(SYS_getrlimit, RLIMIT_DATA, &data);
    if (data.rlim_cur != RLIM_INFINITY)
        return "under RLIMIT_DATA, a protected page might not become writable again";
    return NULL;
}

const char *gl_barrier_probe(enum gl_barrier_kind kind)
{
    switch (kind) {
    case GL_BARRIER_MPROTECT:
        return gl_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF) == 0
                   ? NULL
                   : "the kernel cannot dispatch system calls (Linux 5.11)";
    case GL_BARRIER_UFFD:
        return probe_uffd();
    case GL_BARRIER_SNAPSHOT:
        return clone_survives(SYS_getpid) ? NULL : "the process cannot be cloned";
    default:
        return NULL;
    }
}
