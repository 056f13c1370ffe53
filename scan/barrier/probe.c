#include "scan/barrier/probe.h"

#include "scan/barrier/uffd.h"
#include "scan/os/own.h"
#include "scan/os/pages.h"
#include "scan/os/permits.h"
#include "scan/os/proc.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define TRIAL_BYTES (32 * GL_KIB)

static bool can_clone(void)
{
    int status = -1;
    long child = gl_barrier_probe_permits_clone() ? gl_sys(SYS_clone, 0) : -1;
    if (child == 0)
        gl_sys(SYS_exit_group, 0);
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

bool gl_barrier_probe_permits_clone(void)
{
    const long needed[] = {SYS_clone, SYS_pipe2, SYS_getppid, SYS_waitid, SYS_wait4};
    bool permitted = true;
    gl_permits_call(SYS_mincore); /* or each clone would have to find out for itself */
    for (size_t i = 0; i < GL_COUNT(needed); i++)
        permitted &= gl_permits_call(needed[i]);
    return permitted;
}

static const char *probe_uffd(void)
{
    if (!gl_permits_call(SYS_userfaultfd))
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
        return can_clone() ? NULL : "the process cannot be cloned";
    default:
        return NULL;
    }
}
