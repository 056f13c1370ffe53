/* client.h - the client of the control socket (scan/report/protocol.h).
 *
 * A problem's text names the process and the cause, ready for fail(). */
#ifndef TOOLS_CONTROL_CLIENT_H
#define TOOLS_CONTROL_CLIENT_H

#include "scan/report/protocol.h"
#include "tools/io/records.h"

#include <sys/types.h>

/* On success `reply` is a whole stream without an error record; the caller frees its data. */
bool control_request(pid_t pid, enum gl_command command, struct bytes *reply,
                     struct problem *problem);

/* The process's stats as JSON text, for the caller to parse and free; or NULL. */
char *control_stats(pid_t pid, struct problem *problem);

/* Likewise, its events document. */
char *control_events(pid_t pid, struct problem *problem);

/* The processes that listen in this network namespace, in rising order, other users' too. The
 * caller frees `*pids`. */
size_t control_list(pid_t **pids);

/* Whether the process is seen to run without libgleaner.so. */
bool control_lacks_library(pid_t pid);

/* Whether the process exists and is no zombie. */
bool control_is_running(pid_t pid);

#endif
