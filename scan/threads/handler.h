/* handler.h - the one signal handler, and the signal state that it keeps for the program.
 *
 * The kernel always delivers onto the thread's own alternate stack. A frame that is meant for the
 * program is then moved to the stack that the kernel would have chosen.
 *
 * The handler runs with every signal blocked, in effect: an open one (actions.h) that interrupts it
 * is only queued again, for the same thread, and waits until the program's mask is back. */
#ifndef GL_HANDLER_H
#define GL_HANDLER_H

#include "scan/threads/sigactions.h"
#include "scan/threads/threads.h"

/* Gives the calling thread its alternate stack, and enlists it if the barrier is up. */
void gl_handler_prepare_thread(struct gl_thread *thread);

/* Before the calling thread creates another, which could be given its signals. */
void gl_handler_expect_threads(struct gl_thread *thread);

/* In the handler: blocks the open signals too. Returns whether one is waiting for `context`. */
bool gl_handler_signal_waits(ucontext_t *context);

#endif
