/* lsan_settings.h - what the program asks of LeakSanitizer, by LSAN_OPTIONS and by its hooks. The
 * settings travel with each leak report, since only the tool has the names that they match.
 *
 * Signals  gl_lsan_begin_check calls the program's __lsan_is_turned_off, perhaps in a handler. */
#ifndef GL_LSAN_SETTINGS_H
#define GL_LSAN_SETTINGS_H

#include "scan/report/writer.h"

/* From a program thread. Reads the settings, the first time only. */
void gl_lsan_start(void);

/* From a program thread. Returns false if the check is turned off. */
bool gl_lsan_begin_check(bool at_exit);

/* Whether the process has suppressions, and may run a command to apply them. */
bool gl_lsan_may_suppress(void);

/* From a service thread. Only a `final` report can be turned off, and not one that a user asks for.
 */
void gl_lsan_write(struct gl_writer *writer, bool final);

#endif
