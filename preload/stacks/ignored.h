/* ignored.h - blocks that the program has declared to be no leaks.
 *
 * Their addresses are kept in an ordinary anonymous mapping, which is a root like any other. So
 * they and what they hold are neither reported nor reclaimed.
 *
 * Locking  The lock of stack_table.h. */
#ifndef GL_IGNORED_H
#define GL_IGNORED_H

#include "scan/os/sys.h"

/* With stops deferred; takes the lock. `address` may point anywhere, or anywhere in a block. */
void gl_ignored_add(uintptr_t address);

/* Likewise, and undoes that. */
void gl_ignored_cancel(uintptr_t address);

/* Under the lock. */
void gl_ignored_remove(uintptr_t block);

/* The mapping. */
struct gl_range gl_ignored_range(void);

#endif
