/* safepoint.h - cooperative suspension, for a program thread inside the collector's code.
 *
 * Between these calls, which nest, the thread is not stopped, so it may take the collector's
 * locks. It must not block on anything else. They do nothing on a service thread. */
#ifndef GL_SAFEPOINT_H
#define GL_SAFEPOINT_H

#include <stdbool.h>

/* Returns false if the thread was inside already: then it is in a signal handler or a nested call,
 * and may hold a lock. Either way, gl_allow_stops must follow. */
bool gl_defer_stops(void);
void gl_allow_stops(void);

/* Whether the caller, a program thread, is between the two. */
bool gl_stops_are_deferred(void);

#endif
