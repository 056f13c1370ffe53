/* safepoint.h - keeping a program thread from being suspended inside the collector's code.
 *
 * Between gl_defer_stops and gl_allow_stops, which nest, the thread may take the collector's locks.
 * It must not block on anything else. A stop, or a signal of the program's, that arrives meanwhile
 * is postponed to the outermost gl_allow_stops, which is the safepoint.
 *
 * Signals  Both are async-signal-safe, and do nothing on a service thread.
 * Fork     The child forgets a postponed stop. */
#ifndef GL_SAFEPOINT_H
#define GL_SAFEPOINT_H

#include "scan/threads/threads.h"

/* Returns false if the thread was inside already: then it is in a signal handler or a nested call,
 * and may hold a lock. Either way, gl_allow_stops must follow. */
bool gl_defer_stops(void);
void gl_allow_stops(void);

/* Whether the caller, a program thread, is between the two. */
bool gl_stops_are_deferred(void);

/* ---- In the handler ---- */

/* If the thread defers stops, keeps a signal of the program's for gl_allow_stops. Returns whether
 * it did. */
bool gl_safepoint_postpone(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context);

/* For the stop signal that gl_allow_stops sends: replaces `info` by a real-time signal that was
 * postponed. Returns false if there is none. */
bool gl_safepoint_take_signal(struct gl_thread *thread, siginfo_t *info, ucontext_t *context);

#endif
