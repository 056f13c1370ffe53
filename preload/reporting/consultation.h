/* consultation.h - has the gleaner command apply suppressions to a report, since the process has no
 * names for its own stacks.
 *
 * The command runs as a grandchild of the collector's thread, which the program's wait does not
 * see.
 */
#ifndef GL_CONSULTATION_H
#define GL_CONSULTATION_H

#include "scan/report/format.h"

/* From the collector's thread. `stream` is a descriptor of a leak report. Leaves `leaked` alone if
 * the command is not installed with the library, fails, or takes over 30 s. */
void gl_leaks_after_suppressions(int stream, struct gl_amount *leaked);

#endif
