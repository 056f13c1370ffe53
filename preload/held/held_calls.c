#include "preload/held/observers.h"
#include "preload/host.h"
#include "scan/cycle/inspect.h"

/* Indexes into `observers`, so that the long table needs no relocations. */
enum observed {
    UNOBSERVED,
#define OBSERVED_CALLS(X)                                                \
    X(write, NULL, gl_saw_write)                                         \
    X(writev, NULL, gl_saw_writev)                                       \
    X(pwritev2, NULL, gl_saw_writev)                                     \
    X(vmsplice, NULL, gl_saw_vmsplice)                                   \
    X(splice, gl_before_splice, NULL)                                    \
    X(tee, gl_before_tee, NULL)                                          \
    X(sendto, NULL, gl_saw_sendto)                                       \
    X(sendmsg, NULL, gl_saw_sendmsg)                                     \
    X(sendmmsg, NULL, gl_saw_sendmmsg)                                   \
    X(connect, NULL, gl_saw_connect)                                     \
    X(mq_timedsend, NULL, gl_saw_mq_timedsend)                           \
    X(msgsnd, NULL, gl_saw_msgsnd)                                       \
    X(epoll_ctl, NULL, gl_saw_epoll_ctl)                                 \
    X(timer_create, NULL, gl_saw_timer_create)                           \
    X(timer_delete, NULL, gl_saw_timer_delete)                           \
    X(rt_sigqueueinfo, NULL, gl_saw_sigqueueinfo)                        \
    X(rt_tgsigqueueinfo, NULL, gl_saw_tgsigqueueinfo)                    \
    X(pidfd_send_signal, NULL, gl_saw_pidfd_send_signal)                 \
    X(mq_notify, NULL, gl_saw_mq_notify)                                 \
    X(set_robust_list, NULL, gl_saw_set_robust_list)                     \
    X(set_tid_address, NULL, gl_saw_set_tid_address)                     \
    X(rseq, NULL, gl_saw_rseq)                                           \
    X(io_setup, gl_before_io_setup, gl_after_io_setup)                   \
    X(io_submit, gl_before_io_submit, gl_after_io_submit)                \
    X(io_destroy, gl_before_io_destroy, gl_after_io_destroy)             \
    X(io_uring_setup, gl_before_io_uring_setup, gl_after_io_uring_setup) \
    X(io_uring_enter, gl_before_io_uring_enter, gl_after_io_uring_enter) \
    X(io_uring_register, NULL, gl_saw_io_uring_register)
#define AS_ENUMERATOR(name, before, after) OBSERVED_##name,
    OBSERVED_CALLS(AS_ENUMERATOR)
};

#define AS_INDEX(name, before, after) [SYS_##name] = OBSERVED_##name,
static const uint8_t index_of[] = {OBSERVED_CALLS(AS_INDEX)};

/* With a `before`, `after` hears of failures too. */
#define AS_OBSERVERS(name, before, after) [OBSERVED_##name] = {before, after},
static const struct {
    gl_held_observer *before, *after;
} observers[] = {OBSERVED_CALLS(AS_OBSERVERS)};

bool gl_held_may_record(void)
{
    return !gl_collector_retired() && !gl_in_vfork_child();
}

bool gl_held_may_note(void)
{
    gl_host_init(); /* notices a fork that ran no handlers, and left the ledger locked */
    return !gl_collector_retired();
}

bool gl_held_wants(long number)
{
    return (size_t)number < GL_COUNT(index_of) && index_of[number] != UNOBSERVED;
}

void gl_held_before(long number, const long args[6], struct gl_held_ticket *ticket)
{
    *ticket = (struct gl_held_ticket){.since = gl_held_clock()};
    gl_held_observer *before = observers[index_of[number]].before;
    if (before && gl_held_may_record())
        before(&(struct gl_held_call){args, 0, ticket});
}

void gl_held_after(long number, const long args[6], long result, struct gl_held_ticket *ticket)
{
    enum observed index = index_of[number];
    if (observers[index].after && (observers[index].before ? gl_held_may_record() : result >= 0))
        observers[index].after(&(struct gl_held_call){args, result, ticket});
}
