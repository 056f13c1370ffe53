/* program_flags.h - what the program has been seen to do, which the roots and barriers allow for.
 *
 * Whoever sees the event sets its flag, and any thread or signal handler may read it. A forked
 * child keeps them all. */
#ifndef GL_PROGRAM_FLAGS_H
#define GL_PROGRAM_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

/* Raised after each call that changes the protection of a mapping. */
extern _Atomic uint32_t gl_protection_changes;

/* Set before the first call that changes what a fork copies. */
extern _Atomic bool gl_inheritance_changed;

/* Set for good once the kernel may write to the heap outside any system call (AIO, io_uring). */
extern _Atomic bool gl_asynchronous_io;

/* NULL, or for good a phrase that says what else may write anywhere in the heap during a pause. */
extern const char *_Atomic gl_unseen_writer;

/* The program has made itself non-dumpable; and it has tried to change its user or groups. */
extern _Atomic bool gl_dumps_forbidden, gl_credentials_changed;

/* Set for good before a userfaultfd of the program's takes on a span that is flagged remapped. */
extern _Atomic bool gl_serves_heap_faults;

/* Set before mlockall makes every page present, and for good unless that fails. */
extern _Atomic bool gl_all_locked;

#endif
