/* collector_thread.h - the thread that runs cycles and tasks: its loop, and how it starts and
 * leaves. Where it cannot be started, the program thread that needs it does its work instead.
 *
 * Locking  One lock guards starting and stopping. Program threads hold it without deferring stops,
 *          and the collector's threads never take it.
 *
 * Most of its functions are in collector.h and requests.h. These are for the files beside it. */
#ifndef GL_COLLECTOR_THREAD_H
#define GL_COLLECTOR_THREAD_H

#include <stdbool.h>

/* Whether the caller is doing the collector's work just now. */
bool gl_collector_thread_is_caller(void);

/* In a forked child, which has no such thread. */
void gl_collector_thread_after_fork(void);

#endif
