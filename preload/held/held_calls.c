#include "preload/held/observers.h"
#include "preload/host/host.h"
#include "preload/process/fork.h"
#include "preload/process/start.h"
#include "scan/runtime/requests.h"
#include "scan/syscalls/syscall_table.h"

/* With a `before`, `after` is called for failures too. */
static const struct observers {
    gl_held_observer *before, *after;
    bool only_for_messages;
} observers[GL_KEEPINGS] = {
    [GL_KEEPS_WRITE] = {.after = gl_after_write, .only_for_messages = true},
    [GL_KEEPS_WRITEV] = {.after = gl_after_writev, .only_for_messages = true},
    [GL_KEEPS_VMSPLICE] = {.after = gl_after_vmsplice},
    [GL_KEEPS_SPLICE] = {.before = gl_before_splice},
    [GL_KEEPS_TEE] = {.before = gl_before_tee},
    [GL_KEEPS_SENDTO] = {.after = gl_after_sendto, .only_for_messages = true},
    [GL_KEEPS_SENDMSG] = {.after = gl_after_sendmsg, .only_for_messages = true},
    [GL_KEEPS_SENDMMSG] = {.after = gl_after_sendmmsg, .only_for_messages = true},
    [GL_KEEPS_CONNECT] = {.after = gl_after_connect, .only_for_messages = true},
    [GL_KEEPS_MQ_SEND] = {.after = gl_after_mq_timedsend, .only_for_messages = true},
    [GL_KEEPS_MSGSND] = {.after = gl_after_msgsnd, .only_for_messages = true},
    [GL_KEEPS_EPOLL_CTL] = {.after = gl_after_epoll_ctl},
    [GL_KEEPS_TIMER_CREATE] = {.after = gl_after_timer_create},
    [GL_KEEPS_TIMER_DELETE] = {.after = gl_after_timer_delete},
    [GL_KEEPS_SIGQUEUE] = {.after = gl_after_sigqueueinfo},
    [GL_KEEPS_TGSIGQUEUE] = {.after = gl_after_tgsigqueueinfo},
    [GL_KEEPS_PIDFD_SIGNAL] = {.after = gl_after_pidfd_send_signal},
    [GL_KEEPS_MQ_NOTIFY] = {.after = gl_after_mq_notify},
    [GL_KEEPS_ROBUST_LIST] = {.after = gl_after_set_robust_list},
    [GL_KEEPS_TID_ADDRESS] = {.after = gl_after_set_tid_address},
    [GL_KEEPS_RSEQ] = {.after = gl_after_rseq},
    [GL_KEEPS_AIO_SETUP] = {.before = gl_before_io_setup, .after = gl_after_io_setup},
    [GL_KEEPS_AIO_SUBMIT] = {.before = gl_before_io_submit, .after = gl_after_io_submit},
    [GL_KEEPS_AIO_DESTROY] = {.before = gl_before_io_destroy, .after = gl_after_io_destroy},
    [GL_KEEPS_RING_SETUP] = {.before = gl_before_io_uring_setup, .after = gl_after_io_uring_setup},
    [GL_KEEPS_RING_ENTER] = {.before = gl_before_io_uring_enter, .after = gl_after_io_uring_enter},
    [GL_KEEPS_RING_REGISTER] = {.before = gl_before_io_uring_register,
                                .after = gl_after_io_uring_register},
};

bool gl_held_may_record(void)
{
    return !gl_collector_retired() && !gl_in_vfork_child();
}

bool gl_held_may_post(void)
{
    gl_ensure_started(); /* notices a fork that ran no handlers, and left the ledger locked */
    return !gl_collector_retired();
}

bool gl_held_wants(long number)
{
    return gl_syscall_row(number)->keeping != GL_KEEPS_NOTHING;
}

void gl_held_before(long number, const long args[6], struct gl_held_ticket *ticket)
{
    *ticket = (struct gl_held_ticket){.since = gl_held_clock()};
    gl_held_observer *before = observers[gl_syscall_row(number)->keeping].before;
    if (before && gl_held_may_record())
        before(&(struct gl_held_call){args, 0, ticket});
}

void gl_held_after(long number, const long args[6], long result, struct gl_held_ticket *ticket)
{
    const struct observers *pair = &observers[gl_syscall_row(number)->keeping];
    if (pair->only_for_messages && !gl_held_searches_messages())
        return;
    if (pair->after &&
        (pair->before ? gl_held_may_record() : result >= 0 && !gl_collector_retired()))
        pair->after(&(struct gl_held_call){args, result, ticket});
}
