#include "preload/process/exit.h"

#include "preload/linker/next.h"
#include "preload/process/fork.h"
#include "preload/process/start.h"
#include "preload/reporting/output_files.h"
#include "scan/cycle/clone.h"
#include "scan/os/log.h"
#include "scan/os/pipe_stall.h"
#include "scan/os/service.h"
#include "scan/runtime/collector.h"
#include "scan/threads/delivery.h"

#include <stdlib.h>
#include <unistd.h>

static _Atomic int done_in_pid;

void gl_cancel_exit(void)
{
    done_in_pid = 0;
    gl_dump_again();
}

void gl_before_exit(int signal)
{
    if (gl_collector_retired() || gl_in_vfork_child() ||
        atomic_exchange(&done_in_pid, gl_threads_pid()) == gl_threads_pid())
        return;
    gl_clone_allow();
    if (!gl_collector_can_wait() || !gl_pipe_await_calls()) {
        gl_services_forbid(); /* starting one takes locks */
        gl_write_stats();
        return;
    }
    gl_write_dump(true, signal);
    if (gl_options.stats[0] || gl_options.events[0] || gl_options.mode == GL_MODE_AUDIT)
        gl_collector_look_for_uses();
    gl_clone_make_way();
    if (!gl_options.stats[0] && !gl_options.events[0])
        return;
    /* So that the figures do not change while they are written, or after. */
    gl_collector_stand_by();
    gl_write_stats();
    gl_throttle_switch_off();
    gl_collector_come_back(false);
}

void gl_watch_deaths(void)
{
    if (!gl_options.stats[0] && !gl_options.events[0] && !gl_options.dump[0])
        return;
    gl_retire_if_filtered();
    gl_delivery_before_death(gl_before_exit);
}

__attribute__((destructor)) static void at_exit(void)
{
    gl_before_exit(0);
}

GL_NEXT(_exit);

GL_EXPORT void _exit(int status)
{
    gl_before_exit(0);
    gl_next(_exit)(status);
    __builtin_unreachable();
}

GL_EXPORT void _Exit(int status)
{
    _exit(status);
}
