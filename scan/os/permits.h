/* permits.h - which of the collector's system calls the process's seccomp filters let it make.
 *
 * gl_sys refuses a call that a filter would kill or trap for, and its callers carry on as they do
 * when the kernel lacks it. A filter that is seen being installed is read (filter.h). Any other is
 * put to a trial: a throwaway child makes the calls, with arguments that have no effect.
 *
 * Signals  Everything here is async-signal-safe, and takes no lock.
 * Fork     A child has its parent's filters, and keeps what is known of them. */
#ifndef GL_PERMITS_H
#define GL_PERMITS_H

#include "scan/os/sys.h"

/* At start-up. Under a filter, the trial waits for the first call that needs it. */
void gl_permits_init(void);

bool gl_permits_call(long number);

/* NULL, or a static string that says why threads cannot be stopped and resumed. */
const char *gl_permits_objection(void);

/* The name of the refused call that has this place among them, or NULL after the last. */
const char *gl_permits_refused(size_t index);

/* Tries the caller's filters anew. */
void gl_permits_try(void);

/* Before threads inherit the caller's filters: does that once in each process that has any. */
void gl_permits_review(void);

/* For a collector that retires: a filter may kill for making the child. */
void gl_permits_end_trials(void);

/* Before the program installs the struct sock_fprog at `program`. Returns false if the collector
 * cannot work under it. */
bool gl_permits_admit_filter(uintptr_t program);

#endif
