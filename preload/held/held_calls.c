#include "preload/held/observers.h"
#include "preload/host/host.h"
#include "scan/runtime/requests.h"
#include "scan/syscalls/syscall_table.h"

/* With a `before`, `after` hears of failures too. */
static const struct observers {
    gl_held_observer *before, *after;
} observers[GL_KEEPINGS] = {
    [GL_KEEPS_WRITE] = {NULL, gl_saw_write},
    [GL_KEEPS_WRITEV] = {NULL, gl_saw_writev},
    [GL_KEEPS_VMSPLICE] = {NULL, gl_saw_vmsplice},
    [GL_KEEPS_SPLICE] = {gl_before_splice, NULL},
    [GL_KEEPS_TEE] = {gl_before_tee, NULL},
    [GL_KEEPS_SENDTO] = {NULL, gl_saw_sendto},
    [GL_KEEPS_SENDMSG] = {NULL, gl_saw_sendmsg},
    [GL_KEEPS_SENDMMSG] = {NULL, gl_saw_sendmmsg},
    [GL_KEEPS_CONNECT] = {NULL, gl_saw_connect},
    [GL_KEEPS_MQ_SEND] = {NULL, gl_saw_mq_timedsend},
    [GL_KEEPS_MSGSND] = {NULL, gl_saw_msgsnd},
    [GL_KEEPS_EPOLL_CTL] = {NULL, gl_saw_epoll_ctl},
    [GL_KEEPS_TIMER_CREATE] = {NULL, gl_saw_timer_create},
    [GL_KEEPS_TIMER_DELETE] = {NULL, gl_saw_timer_delete},
    [GL_KEEPS_SIGQUEUE] = {NULL, gl_saw_sigqueueinfo},
    [GL_KEEPS_TGSIGQUEUE] = {NULL, gl_saw_tgsigqueueinfo},
    [GL_KEEPS_PIDFD_SIGNAL] = {NULL, gl_saw_pidfd_send_signal},
    [GL_KEEPS_MQ_NOTIFY] = {NULL, gl_saw_mq_notify},
    [GL_KEEPS_ROBUST_LIST] = {NULL, gl_saw_set_robust_list},
    [GL_KEEPS_TID_ADDRESS] = {NULL, gl_saw_set_tid_address},
    [GL_KEEPS_RSEQ] = {NULL, gl_saw_rseq},
    [GL_KEEPS_AIO_SETUP] = {gl_before_io_setup, gl_after_io_setup},
    [GL_KEEPS_AIO_SUBMIT] = {gl_before_io_submit, gl_after_io_submit},
    [GL_KEEPS_AIO_DESTROY] = {gl_before_io_destroy, gl_after_io_destroy},
    [GL_KEEPS_RING_SETUP] = {gl_before_io_uring_setup, gl_after_io_uring_setup},
    [GL_KEEPS_RING_ENTER] = {gl_before_io_uring_enter, gl_after_io_uring_enter},
    [GL_KEEPS_RING_REGISTER] = {gl_before_io_uring_register, gl_after_io_uring_register},
};

bool gl_held_may_record(void)
{
    return !gl_collector_retired() && !gl_in_vfork_child();
}

bool gl_held_may_post(void)
{
    gl_host_init(); /* notices a fork that ran no handlers, and left the ledger locked */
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
    if (pair->after &&
        (pair->before ? gl_held_may_record() : result >= 0 && !gl_collector_retired()))
        pair->after(&(struct gl_held_call){args, result, ticket});
}
