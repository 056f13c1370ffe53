/* Single words that the kernel keeps: epoll data, signal values and per-thread addresses. */
#include "preload/held/observers.h"
#include "scan/held/survey.h"
#include "scan/os/signal.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <sys/epoll.h>

enum thread_setting { ROBUST_LIST, TID_ADDRESS, RSEQ_AREA };

static _Atomic bool epoll_has_held;

static bool wants(uint64_t word)
{
    return gl_may_point_to_heap(word) && gl_held_may_record();
}

static void post(const struct gl_held_call *call, struct gl_message message, uint64_t word)
{
    message.since = call->ticket->since;
    message.weight = 1;
    gl_held_post(&(struct gl_held_update){message, GL_UPDATE_SEND, 1, {word}});
}

/* A descriptor's number can be registered again while a duplicate keeps the old file's entry. */
static bool is_only_registration(int instance, int watched)
{
    struct kcmp_epoll_slot second = {(uint32_t)instance, (uint32_t)watched, 1};
    long tid = gl_sys(SYS_gettid);
    return gl_sys(SYS_kcmp, tid, tid, KCMP_EPOLL_TFD, watched, &second) == -ENOENT;
}

void gl_after_epoll_ctl(const struct gl_held_call *call)
{
    int instance = (int)call->args[0], operation = (int)call->args[1], watched = (int)call->args[2];
    uint64_t word =
        operation == EPOLL_CTL_DEL ? 0 : ((struct epoll_event *)call->args[3])->data.u64;
    bool holds = gl_may_point_to_heap(word);
    if (!holds && !gl_load_relaxed(&epoll_has_held))
        return;
    /* Descriptors' numbers, which a child of vfork has its own of, matter only without /proc. */
    if (!(gl_epoll_is_unlistable() ? gl_held_may_record() : gl_held_may_post()))
        return;
    if (!gl_load_relaxed(&epoll_has_held))
        epoll_has_held = true;
    bool replaces = operation != EPOLL_CTL_ADD ||
                    (holds && gl_epoll_is_unlistable() && is_only_registration(instance, watched));
    gl_held_post(&(struct gl_held_update){
        {.since = call->ticket->since, .route = (uint64_t)instance, .label = watched},
        replaces ? GL_UPDATE_EPOLL_REPLACE : GL_UPDATE_EPOLL_ADD,
        holds,
        {word}});
}

/* ---- Signal values ---- */

static gl_source signal_of(const struct sigevent *event)
{
    if (event->sigev_notify == SIGEV_THREAD_ID)
        return gl_thread_source(GL_HELD_SIGNAL, event->_sigev_un._tid, event->sigev_signo);
    if (event->sigev_notify == SIGEV_SIGNAL && event->sigev_signo)
        return gl_thread_source(GL_HELD_SIGNAL, 0, event->sigev_signo);
    return 0;
}

static uint64_t value_of(const struct sigevent *event)
{
    return event && event->sigev_notify != SIGEV_NONE ? (uintptr_t)event->sigev_value.sival_ptr : 0;
}

void gl_after_timer_create(const struct gl_held_call *call)
{
    const struct sigevent *event = (const struct sigevent *)call->args[1];
    int id = *(const int *)call->args[2];
    gl_timers_saw(id);
    if (wants(value_of(event)))
        post(call,
             (struct gl_message){gl_source_of(GL_HELD_TIMER, (uint64_t)id), signal_of(event),
                                 .label = id},
             value_of(event));
}

void gl_after_timer_delete(const struct gl_held_call *call)
{
    gl_source timer = gl_source_of(GL_HELD_TIMER, (unsigned)call->args[0]);
    if (gl_held_may_record())
        gl_held_post(&(struct gl_held_update){{.source = timer}, .verb = GL_UPDATE_CLOSE});
}

void gl_after_mq_notify(const struct gl_held_call *call)
{
    const struct sigevent *event = (const struct sigevent *)call->args[1];
    int queue = (int)call->args[0];
    if (!wants(value_of(event)))
        return;
    gl_source source = gl_source_of(GL_HELD_NOTIFICATION, gl_file_identify(queue).id);
    post(call, (struct gl_message){source, signal_of(event), .label = queue}, value_of(event));
}

static uint64_t signal_value(long info)
{
    return info ? (uintptr_t)((const siginfo_t *)info)->si_value.sival_ptr : 0;
}

static void post_signal(const struct gl_held_call *call, long tid, int signal, long info,
                        uint64_t route)
{
    gl_source source = gl_thread_source(GL_HELD_SIGNAL, tid, signal);
    if (signal)
        post(call, (struct gl_message){source, .route = route, .label = signal},
             signal_value(info));
}

void gl_after_sigqueueinfo(const struct gl_held_call *call)
{
    if (wants(signal_value(call->args[2])) && gl_is_own_thread(call->args[0]))
        post_signal(call, 0, (int)call->args[1], call->args[2], 0);
}

void gl_after_tgsigqueueinfo(const struct gl_held_call *call)
{
    if (wants(signal_value(call->args[3])) && gl_is_own_thread(call->args[1]))
        post_signal(call, call->args[1], (int)call->args[2], call->args[3], 0);
}

/* The descriptor may stand for another process, so the signal has a route of its own. */
void gl_after_pidfd_send_signal(const struct gl_held_call *call)
{
    if (wants(signal_value(call->args[2])))
        post_signal(call, 0, (int)call->args[1], call->args[2], call->ticket->since + 1);
}

/* ---- Addresses that the kernel uses on a thread's behalf ---- */

static void post_setting(const struct gl_held_call *call, enum thread_setting setting, long address)
{
    if (!wants((uint64_t)address))
        return;
    long tid = gl_sys(SYS_gettid);
    gl_source source = gl_thread_source(GL_HELD_THREAD, tid, setting);
    post(call, (struct gl_message){source, .label = (int)tid}, (uint64_t)address);
}

void gl_after_set_robust_list(const struct gl_held_call *call)
{
    post_setting(call, ROBUST_LIST, call->args[0]);
}

void gl_after_set_tid_address(const struct gl_held_call *call)
{
    post_setting(call, TID_ADDRESS, call->args[0]);
}

void gl_after_rseq(const struct gl_held_call *call)
{
    post_setting(call, RSEQ_AREA, call->args[0]);
}
