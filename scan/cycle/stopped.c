/* stopped.c - marking in one pause, which needs no barrier: barrier=none. */
#include "scan/cycle/greying.h"
#include "scan/cycle/pauses.h"
#include "scan/cycle/steps.h"

const char *gl_mark_stopped(struct gl_cycle *cycle)
{
    const char *failure = gl_cycle_stop(cycle, GL_PAUSE_FINAL);
    if (failure)
        return failure;
    failure = gl_cycle_list_roots(cycle, false);
    if (!failure)
        failure = gl_cycle_grey_roots(cycle, (struct gl_root_pass){.stopped = true});
    uint64_t greyed_ns = gl_now_ns();
    cycle->pause.roots_ns = greyed_ns - cycle->stop.stopped_ns;
    if (!failure)
        failure = gl_cycle_drain_stopped(cycle, GL_ROOTS_ALL);
    cycle->pause.rescan_ns = gl_now_ns() - greyed_ns;
    if (!failure)
        gl_cycle_close_epoch(cycle);
    gl_cycle_release(cycle);
    return failure;
}
