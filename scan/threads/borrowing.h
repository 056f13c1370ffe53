/* borrowing.h - running the collector's code, which may fault, on a program thread.
 *
 * Signals  Stops and the program's signals wait until the task is over, as inside the allocator.
 *          So do faults that someone sends: their handlers would not return to a guarded loop, or
 *          not without blocking the real ones. The signal mask stays as it is, since the kernel
 *          chooses by it which thread gets a signal. */
#ifndef GL_BORROWING_H
#define GL_BORROWING_H

#include "scan/threads/threads.h"

/* Runs `task` with stops deferred. It may leave the thread's stack and use gl_guarded. Returns
 * false, without running it, where either would not be safe. */
bool gl_thread_borrow(void (*task)(void *), void *argument);

/* In the handler: keeps a fault that was sent to a borrowed thread. Returns whether it did. */
bool gl_borrowed_thread_keeps(struct gl_thread *thread, const siginfo_t *info);

#endif
