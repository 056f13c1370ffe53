/* watched.h - blocks whose end matters: ignored ones, and the loader's link maps.
 *
 * Locking  The caller holds the lock of stack_table.h, or runs in a clone. */
#ifndef GL_WATCHED_H
#define GL_WATCHED_H

#include <stdint.h>

/* Gives the block that contains `address` a sample, so that free takes its slow path and calls
 * gl_sampler_on_free. Returns the block's start, or 0 if there is no such block or no memory. */
uintptr_t gl_watch_block(uintptr_t address);

#endif
