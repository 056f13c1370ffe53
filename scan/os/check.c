#include "scan/os/check.h"

#include "scan/os/lock.h"
#include "scan/os/log.h"

void gl_check_failed(const char *invariant, const char *condition, const char *file, int line)
{
    gl_lock_order_ignore(); /* the log takes a lock, whatever the caller holds */
    gl_log("the invariant %s is broken: %s:%d: %s", invariant, file, line, condition);
    for (;;)
        gl_sys(SYS_exit_group, GL_EXIT_CHECK_FAILED);
}
