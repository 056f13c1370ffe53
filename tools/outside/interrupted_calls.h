/* interrupted_calls.h - undoes what a stop does to a thread's system call.
 *
 * The kernel restarts most calls by itself. Some fail with EINTR, and transfers end early with the
 * count so far. The library has the same task (scan/syscalls/resumption.h), but can ask the
 * process's descriptors; here there is only /proc. */
#ifndef TOOLS_OUTSIDE_INTERRUPTED_CALLS_H
#define TOOLS_OUTSIDE_INTERRUPTED_CALLS_H

#include "tools/outside/injection.h"

/* A tracer's on_stop, for a struct injector. */
void interrupted_call_mend(void *injector, struct tracee *tracee);

#endif
