/* ended_threads.h - threads that have ended, and keep their stacks until someone joins them. The
 * contract is that of tracking.h.
 *
 * Fork  glibc frees those stacks in the child, which starts with an empty ledger. */
#ifndef GL_ENDED_THREADS_H
#define GL_ENDED_THREADS_H

#include "preload/resources/tracking.h"

/* The creator leaves its stack under `carrier`, any address that is its own until the new thread
 * has picked that up. That thread then releases itself if it finds that it is detached. In this
 * order, a pthread_detach at any moment takes it out of the ledger. */
void gl_thread_creating(const void *carrier);
void gl_thread_created(const void *carrier, uintptr_t handle);

/* From the thread itself. */
void gl_thread_ending(uintptr_t handle, struct gl_range stack);

/* After it was joined or detached. */
void gl_thread_released(uintptr_t handle);

/* In a clone. Fails without memory. */
bool gl_ended_threads_write(struct gl_writer *writer);

/* In the child, under the lock. */
void gl_ended_threads_after_fork(void);

#endif
