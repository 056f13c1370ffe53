/* client.h - the client of the control socket (scan/report/protocol.h).
 *
 * A problem's text names the process and the cause, ready for fail(). */
#ifndef TOOLS_CONTROL_CLIENT_H
#define TOOLS_CONTROL_CLIENT_H

#include "scan/report/protocol.h"
#include "tools/control/connection.h"
#include "tools/io/records.h"

/* Whose earlier report the next ones are compared with. NULL stands for this user at this terminal.
 */
void control_set_viewer(const char *name);

/* On success `reply` is a whole stream without an error record; the caller frees its data. */
bool control_request(pid_t pid, enum gl_command command, struct bytes *reply,
                     struct problem *problem);

/* The process's stats as JSON text, for the caller to parse and free; or NULL. */
char *control_stats(pid_t pid, struct problem *problem);

/* Likewise, its events document. */
char *control_events(pid_t pid, struct problem *problem);

/* Whether the last request failed because that process runs without the library. */
bool control_is_absent(pid_t pid);

#endif
