/* observers.h - what is recorded for each system call.
 *
 * Most words are read after a successful call: then the kernel has checked the addresses, and
 * until then the caller's arguments keep the words reachable. Asynchronous I/O is recorded before,
 * because its arguments may be reused at any time. */
#ifndef GL_HELD_OBSERVERS_H
#define GL_HELD_OBSERVERS_H

#include "preload/held/held_calls.h"
#include "scan/held/updates.h"

struct gl_held_call {
    const long *args;
    long result;
    struct gl_held_ticket *ticket;
};

typedef void gl_held_observer(const struct gl_held_call *call);

/* Whether records may be changed and system calls made. May cost one, so ask late. */
bool gl_held_may_record(void);

/* The same at no cost, for what does no harm if a child of vfork posts it. */
bool gl_held_may_post(void);

/* messages.c */
gl_held_observer gl_after_write, gl_after_writev, gl_after_vmsplice, gl_after_sendto,
    gl_after_sendmsg, gl_after_sendmmsg, gl_after_mq_timedsend, gl_after_msgsnd, gl_after_connect,
    gl_before_splice, gl_before_tee;

void gl_before_mq_close(int queue);

/* registrations.c */
gl_held_observer gl_after_epoll_ctl, gl_after_timer_create, gl_after_timer_delete,
    gl_after_sigqueueinfo, gl_after_tgsigqueueinfo, gl_after_pidfd_send_signal, gl_after_mq_notify,
    gl_after_set_robust_list, gl_after_set_tid_address, gl_after_rseq;

/* asynchronous.c */
gl_held_observer gl_before_io_setup, gl_after_io_setup, gl_before_io_submit, gl_after_io_submit,
    gl_before_io_destroy, gl_after_io_destroy, gl_before_io_uring_setup, gl_after_io_uring_setup,
    gl_before_io_uring_enter, gl_after_io_uring_enter, gl_before_io_uring_register,
    gl_after_io_uring_register;

#endif
