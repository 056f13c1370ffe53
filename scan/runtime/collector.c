/* collector.c - the turning points in the collector's life: start-up, fork and retirement. */
#include "scan/runtime/collector.h"

#include "scan/barrier/choice.h"
#include "scan/cycle/pauses.h"
#include "scan/os/log.h"
#include "scan/os/permits.h"
#include "scan/os/privileges.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/runtime/assists.h"
#include "scan/runtime/collector_thread.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/sigactions.h"

void gl_collector_init(const struct gl_collector_setup *setup)
{
    gl_scheduler_init(setup);
}

static bool is_wanted_from_start(void)
{
    const struct gl_options *options = gl_scheduler_cycle()->options;
    return options->control || options->limit_bytes == GL_LIMIT_CGROUP ||
           options->mode == GL_MODE_AUDIT || options->period_ns < GL_DEFAULT_PERIOD_NS;
}

void gl_collector_start_if_wanted(void)
{
    if (is_wanted_from_start())
        gl_collector_start();
}

/* Every thread passes through its handler once more, and takes back its own alternate stack. */
static void stop_for_the_last_time(void *reason)
{
    struct gl_cycle *cycle = gl_scheduler_cycle();
    gl_mprotect_barrier.leave(false);
    gl_scheduler_retire(reason);
    gl_threads_seal();
    if (gl_cycle_stop_all(cycle, GL_PAUSE_RETRY))
        return;
    gl_cycle_release(cycle);
    gl_world_await_resumption(GL_SECOND); /* the filter may be theirs too, and forbid sigreturn */
}

void gl_collector_retire(const char *reason, void (*last_words)(void))
{
    gl_collector_halt(reason);
    gl_huge_forbid(&gl_scheduler_cycle()->heap->chunks.huge);
    if (gl_actions_taken_over())
        gl_between_cycles(stop_for_the_last_time, (void *)reason);
    gl_collector_step_aside();
    last_words();
    gl_scheduler_retire(reason);
    gl_threads_seal();
    gl_throttle_switch_off();
    gl_log_silence();
    gl_services_forbid();
    gl_permits_end_trials();
    gl_lock_order_ignore(); /* it asks for thread ids */
    gl_actions_give_back();
    gl_collector_come_back(false);
}

void gl_collector_give_up(enum gl_barrier_kind kind)
{
    if (gl_bar_barrier(kind))
        gl_collector_come_back(gl_collector_stand_by());
}

void gl_collector_after_fork(void)
{
    gl_services_forget();
    gl_privileges_after_fork();
    gl_proc_forget();
    gl_forget_probes();
    gl_world_after_fork();
    gl_mprotect_barrier.leave(true);
    gl_uffd_barrier.leave(true);
    gl_collector_thread_after_fork();
    gl_assists_after_fork();
    gl_gauges_after_fork();
    gl_scheduler_after_fork(is_wanted_from_start());
}
