/* guard.h - running code that may fault, because the program can unmap or protect at any time.
 *
 * This is for long loops over the heap and the roots. To copy a few bytes, use safe_read.h. */
#ifndef GL_GUARD_H
#define GL_GUARD_H

#include "scan/os/context.h"

/* Returns false if `body` faulted; it is then abandoned where it stood. `slot` is the marker's
 * number: one thread at a time uses it. Faults must be unblocked and lead to gl_guard_catch. */
bool gl_guarded(unsigned slot, void (*body)(void *), void *argument);

/* In a forked child, whose new threads may get the thread pointer of one that was inside. */
void gl_guard_after_fork(void);

/* For the fault handler: makes `context` return from gl_guarded or a safe read, if it is inside. */
bool gl_guard_catch(ucontext_t *context);

/* Whether that handler has been installed, which happens before a second thread starts. */
void gl_guard_set_has_handler(bool installed);
bool gl_guard_has_handler(void);

/* A service thread unblocks faults only while it works, since it may then be given one that was
 * sent to the process. gl_guard_keep_sent remembers such a signal, and closing sends it again. */
void gl_guard_open(void);
void gl_guard_close(void);
void gl_guard_keep_sent(const siginfo_t *info);

#endif
