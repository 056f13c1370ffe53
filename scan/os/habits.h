/* habits.h - what the program has been seen to do, which the roots and the barriers allow for. */
#ifndef GL_HABITS_H
#define GL_HABITS_H

#include <stdbool.h>
#include <stdint.h>

/* Raised after each call that changes the protection of a mapping. */
extern _Atomic uint32_t gl_protection_changes;

/* Set before the first call that changes what a fork copies. */
extern _Atomic bool gl_inheritance_changed;

/* Set for good once the kernel may write to the heap outside any system call (AIO, io_uring). */
extern _Atomic bool gl_asynchronous_io;

#endif
