/* requests.h - what the rest of the library asks of the collector.
 *
 * Most of these wait for its thread. Unless noted, they may be called from a service thread other
 * than that one, or from a program thread that does not defer stops. Those that return a string
 * return NULL, or a static one that says what went wrong. */
#ifndef GL_REQUESTS_H
#define GL_REQUESTS_H

#include "scan/cycle/inspection.h"
#include "scan/cycle/sweep.h"
#include "scan/runtime/gauges.h"

/* Runs `task` on the collector's thread between cycles, with the descriptors that a clone shares.
 * From there, further requests run at once. */
const char *gl_between_cycles(void (*task)(void *), void *argument);

/* Both run a full cycle that starts after the call. */
const char *gl_collect_now(void);
const char *gl_collect_for(enum gl_trigger trigger);

/* Marks in a clone and runs `inspector` there. No sweep runs meanwhile. */
const char *gl_inspect(gl_inspector *inspector, void *context);

/* Before figures are written: looks at every parked block for a use. */
void gl_collector_look_for_uses(void);

/* Before the program loses access to the store's directory. */
void gl_collector_open_store(void);

/* From any program thread, before a call that remaps or advises `range`: brings what is evicted
 * there back into anonymous memory if it can, and keeps it there for the call. */
void gl_collector_recall(struct gl_range range);

/* Before the kernel is first asked to write to the heap outside a system call. Lifts the mprotect
 * barrier for good. */
void gl_collector_asynchronous_io_begins(void);

/* From anywhere: whether collection has ended, so that only the allocator's system calls are safe.
 */
bool gl_collector_retired(void);

#endif
