/* safepoint.h - cooperative suspension, for a program thread inside the collector's code.
 *
 * Between these calls, which nest, the thread is not stopped, so it may take the collector's
 * locks. It must not block on anything else. They do nothing on a service thread. */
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
