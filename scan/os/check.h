/* check.h - checks of the named invariants, which only the debug build makes (-DGL_DEBUG).
 *
 * Other builds still compile each condition, so it cannot rot. A condition must have no effect, and
 * be safe wherever it stands: in a signal handler, or on a thread without TLS. */
#ifndef GL_CHECK_H
#define GL_CHECK_H

#include "scan/os/sys.h"

#ifdef GL_DEBUG
enum { GL_CHECKING = true };
#else
enum { GL_CHECKING = false };
#endif

enum { GL_EXIT_CHECK_FAILED = 70 };

/* Logs the failure and ends the process. A debugger can break here. */
_Noreturn void gl_check_failed(const char *invariant, const char *condition, const char *file,
                               int line);

/* GL_CHECK("span.publish", span->base == start); docs/architecture.md lists the names. */
#define GL_CHECK(invariant, condition)                                \
    (GL_CHECKING && GL_UNLIKELY(!(condition))                         \
         ? gl_check_failed(invariant, #condition, __FILE__, __LINE__) \
         : (void)0)

#endif
