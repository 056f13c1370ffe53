/* delivery.h - giving a signal to the program, as the kernel would have.
 *
 * The kernel delivers every signal to gl_on_signal, on our alternate stack. If it is the program's,
 * this file does the rest of the kernel's job: it applies the program's action and mask, and moves
 * the frame to the stack that the kernel would have chosen.
 *
 * Signals  All but gl_delivery_before_death runs in the handler. */
#ifndef GL_DELIVERY_H
#define GL_DELIVERY_H

#include "scan/threads/threads.h"

/* Whether the thread's own instruction raised the signal, rather than a sender. */
GL_INLINE bool gl_signal_is_fault(const siginfo_t *info)
{
    return GL_SYNCHRONOUS_SIGNALS & GL_SIGNAL_BIT(info->si_signo) && info->si_code > 0;
}

/* Runs the program's handler, and returns only if there is none to run now. `call` is the system
 * call that the signal interrupted. Both it and `thread` may be NULL. */
void gl_deliver(struct gl_thread *thread, struct gl_call *call, const siginfo_t *info,
                ucontext_t *context);

/* Has the signal take its default action when the handler returns. */
void gl_deliver_default(const siginfo_t *info, ucontext_t *context);

/* Queues the signal again for the calling thread, and blocks it in `context`. */
void gl_deliver_later(const siginfo_t *info, ucontext_t *context);

/* Makes a frame that the program has seen, and may have changed, fit for sigreturn. */
void gl_delivery_reclaim_frame(struct gl_thread *thread, ucontext_t *context);

/* Has `function` run before SIGTERM or SIGINT end the process by their default action. */
void gl_delivery_before_death(void (*function)(int signal));

#endif
