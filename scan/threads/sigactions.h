/* sigactions.h - signal dispositions: what the program set, and what the kernel has instead.
 *
 * Until gl_actions_take_over, the kernel has exactly what the program set. From then on every
 * handler of the program's is entered through gl_on_signal. A signal is called open if that handler
 * leaves it unblocked.
 *
 * Locking  One lock, held only with every signal blocked, the open ones aside.
 * Signals  Everything here is async-signal-safe.
 * Fork     The lock is not held across fork; the child resets it. */
#ifndef GL_SIGACTIONS_H
#define GL_SIGACTIONS_H

#include "scan/os/context.h"

/* The kernel's struct sigaction. */
struct gl_action {
    uintptr_t handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

#define GL_SA_RESTORER UINT64_C(0x04000000)

GL_INLINE bool gl_action_has_handler(const struct gl_action *action)
{
    return action->handler != (uintptr_t)SIG_DFL && action->handler != (uintptr_t)SIG_IGN;
}

/* From now on gl_on_signal also gets the signals in `always` whatever their disposition, and those
 * in `when_fatal` while they have the default one. */
void gl_actions_take_over(uint64_t always, uint64_t when_fatal);
bool gl_actions_taken_over(void);

/* The signals by which gleaner does its own work. */
#define GL_WORKING_SIGNALS \
    (GL_SIGNAL_BIT(GL_STOP_SIGNAL) | GL_SIGNAL_BIT(SIGSEGV) | GL_SIGNAL_BIT(SIGSYS))

/* From now on, the handling of GL_WORKING_SIGNALS leaves the standard asynchronous signals open, as
 * far as the program does. The kernel would give a blocked one to another thread, or wake that
 * thread with EINTR for one that is ignored. */
void gl_actions_open(void);
uint64_t gl_actions_open_signals(void); /* 0 until then */

/* Those of them that have no handler. These stay open round the program's handlers too. */
uint64_t gl_actions_unhandled(void);

/* For checks: whether the caller is a service thread, or blocks all but open signals and faults. */
bool gl_handlers_cannot_run(void);

/* Takes over handlers that glibc or an inline system call installed. Returns whether there were
 * any. */
bool gl_actions_adopt(uint64_t signals);

/* Hands everything back to the kernel, for good. */
void gl_actions_give_back(void);

/* Lets the kernel ignore the faults that the program ignores, until the next gl_actions_take_over.
 * Returns whether there were any. */
bool gl_actions_give_back_ignored(void);

/* rt_sigaction as the program should see it. With `unrecorded`, in a child of vfork, the kernel
 * gets the action as it is. Returns 0 or -errno. */
long gl_actions_change(int number, const struct gl_action *action, struct gl_action *previous,
                       bool unrecorded);

/* In the handler: the program's action for the signal, with SA_RESETHAND applied. */
struct gl_action gl_actions_for_delivery(int number);

/* What gl_on_signal stood for when a handler was last installed over it by an inline call. */
struct gl_action gl_actions_displaced(int number);

/* The last handler that was taken over for the signal, or 0. */
uintptr_t gl_actions_handler_of(int number);

/* Gives the kernel the default action, in order to die by it. */
void gl_actions_restore_default(int number);
_Noreturn void gl_actions_die_by(int number);

/* In a forked child: another thread may have held the lock. */
void gl_actions_after_fork(void);

void gl_on_signal(int number, siginfo_t *info, void *context);

#endif
