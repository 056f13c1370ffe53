#include "scan/os/descriptors.h"

#include "scan/os/cpu.h"
#include "scan/os/proc.h"

#include <errno.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { SMALLEST_TABLE = 64, LARGEST_TABLE = 1 << 20 };

bool gl_descriptors_can_unshare(void)
{
    return gl_sys(SYS_close_range, 1, 0, 0) == -EINVAL;
}

static void close_descriptor(void *fd)
{
    gl_sys(SYS_close, fd);
}

/* Any close of a message queue cancels the closing process's mq_notify, so another process does it.
 * Where none can be made, the copy stays open. */
static void close_from_outside(size_t fd)
{
    _Alignas(16) char stack[GL_PAGE];
    long child = gl_cpu_clone(CLONE_VM | CLONE_FILES | CLONE_VFORK | CLONE_UNTRACED,
                              stack + sizeof stack, NULL, NULL, close_descriptor, (void *)fd);
    while (child > 0 && gl_sys(SYS_wait4, child, NULL, __WCLONE) == -EINTR)
        continue;
}

static void close_copies(size_t first, size_t end)
{
    for (size_t fd = first; fd < end; fd++) {
        if (gl_sys(SYS_mq_getsetattr, fd, NULL, NULL) == 0)
            close_from_outside(fd);
        else
            gl_sys(SYS_close, fd);
    }
}

static size_t table_size(void)
{
    struct rlimit limit = {LARGEST_TABLE, LARGEST_TABLE};
    size_t slots = gl_proc_descriptor_slots();
    if (slots)
        return slots;
    gl_sys(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    return gl_min(gl_max(limit.rlim_max, GL_KIB), LARGEST_TABLE);
}

bool gl_descriptors_detach(bool shares)
{
    /* This copies the smallest table, and closes nothing. */
    if (shares && gl_sys(SYS_close_range, SMALLEST_TABLE, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
        return false;
    close_copies(0, SMALLEST_TABLE);
    if (!shares)
        close_copies(SMALLEST_TABLE, table_size());
    return true;
}
