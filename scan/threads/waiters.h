/* waiters.h - threads inside a wrapped blocking call, which stops leave alone.
 *
 * A signal would end the call early, and not every call can be resumed. So the thread puts its
 * registers on record before the call, is GL_WAITING during it, and looks for a stop afterwards
 * (trampoline.check_in). The record also names the call, for when a signal has to come after all.
 *
 * Ownership  A thread writes its own gl_wait. The collector reads it while the thread is
 *            GL_WAITING.
 * Signals    Everything here is async-signal-safe.
 * Fork       A child of vfork makes its calls without a record.
 *
 * Invariant
 *   waiter.unsignalled  A thread begins its call only if no stop was in force, and no stop signal
 *                       on its way, after it had become GL_WAITING. */
#ifndef GL_WAITERS_H
#define GL_WAITERS_H

#include "scan/syscalls/syscall_table.h"

struct gl_thread;

enum gl_wait_kind {
    GL_WAIT_PLAIN,   /* the function writes only to its stack, its TLS and its arguments */
    GL_WAIT_BUSY,    /* it does more, so the thread has to be stopped like any other */
    GL_WAIT_UNNAMED, /* the same, and the call's arguments are not known */
    GL_WAIT_FOREIGN, /* another preloaded library's, which may make other calls too */
};

struct gl_wait {
    struct gl_request request; /* as far as the wrapper knows the arguments */
    enum gl_wait_kind kind;
    uint64_t start_ns; /* of a timeout that the kernel does not count down; or 0 */
    uintptr_t sp;      /* above this lie the thread's registers; 0 outside a wrapper */
    bool checks_in;    /* a stop may have taken the thread for settled */
};

enum { GL_WAIT_ARGUMENTS = GL_SYSCALL_ARGUMENTS + 1 };

/* Calls `function`, which makes the system call that `request` describes. Async-signal-safe. */
long gl_wait_in(void *function, const long args[GL_WAIT_ARGUMENTS],
                const struct gl_request *request, enum gl_wait_kind kind);

/* The program sets SO_RCVTIMEO or SO_SNDTIMEO. Only from then on do transfers read the clock. */
void gl_waiters_note_socket_timeout(void);

/* Whether a waiter's record must have the base of GS, even where that takes a system call. */
void gl_waiters_set_exact(bool exact);

/* Before pthread_cancel. The target may start to unwind inside a wrapped function, and the unwinder
 * allocates and writes to the heap. So from now on stops signal it, even as a waiter. */
void gl_waiters_before_cancel(int tid);

/* ---- In the handler ---- */

/* Whether the thread's record is that of the call which `context` is making. */
bool gl_wait_describes(const struct gl_thread *thread, ucontext_t *context);

/* With every signal blocked, after a handler of the program's that returns to `context`. `wait` is
 * the record from before it, and `pc` where it was to return to. */
void gl_wait_resume(struct gl_thread *thread, const struct gl_wait *wait, ucontext_t *context,
                    uintptr_t pc);

#endif
