/* connection.h - finding a process's control socket, in whichever network namespace it is. */
#ifndef TOOLS_CONTROL_CONNECTION_H
#define TOOLS_CONTROL_CONNECTION_H

#include "tools/control/processes.h"

/* Returns a descriptor; or -EAGAIN if a queue was full, -EPERM if the process's namespace may not
 * be entered, or -ENOENT. */
int connection_open(const struct process *process);

/* The processes that listen, in rising order: other users' too, and those in every namespace that
 * may be entered. The caller frees `*pids`. */
size_t control_list(pid_t **pids);

#endif
