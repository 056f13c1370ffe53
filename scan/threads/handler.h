/* handler.h - gl_on_signal, the one signal handler, which sorts what arrives: a stop (stop.h), the
 * barrier's work (barrier_hooks.h), a fault of our own reading, or the program's (delivery.h).
 *
 * Ownership  It runs on the thread's own alternate stack (altstack.h), and needs no TLS.
 * Signals    In effect it runs with every signal blocked. An open signal (sigactions.h) can
 *            interrupt it, but is then only queued again until the program's mask is back. */
#ifndef GL_HANDLER_H
#define GL_HANDLER_H

#include "scan/threads/sigactions.h"
#include "scan/threads/threads.h"

/* Gives the calling thread its alternate stack, and turns dispatch on if that is wanted. */
void gl_handler_prepare_thread(struct gl_thread *thread);

/* Before the calling thread creates another, to which the kernel would give the signals that
 * our handler blocks. From now on it leaves them open. */
void gl_handler_expect_threads(struct gl_thread *thread);

/* exec resets a signal that has our handler, even if the program ignores it. This takes the handler
 * off such signals, unless another thread could need it meanwhile. */
void gl_handler_before_exec(void);

/* In the handler: blocks the open signals too. Returns whether one is waiting for `context`. */
bool gl_handler_signal_waits(ucontext_t *context);

#endif
