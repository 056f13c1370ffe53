/* fork.h - keeps the allocator whole across fork, however it is called.
 *
 * Locking  gl_before_fork defers stops and takes, in order of rank, every lock that the child
 *          will need. gl_after_fork releases them. In the child it also has each module forget
 *          what was the parent's.
 * Signals  In a handler that interrupted the allocator no lock is taken, and the child can only
 *          exec. */
#ifndef GL_FORK_H
#define GL_FORK_H

#include <stdbool.h>
#include <stdint.h>

/* Registers the handlers, ahead of all others. */
void gl_watch_forks(void);

/* For a fork that runs no handlers. The first returns what the second needs. */
bool gl_before_fork(void);
void gl_after_fork(bool locked, bool in_child);

/* In the child of a bare fork: an inline system call, which nothing of ours saw. */
void gl_adopt_bare_fork(void);

/* Before any clone call of the program's. */
void gl_before_clone(uint64_t flags);

/* Whether this is a child of vfork, which shares our memory and must not change our records. */
bool gl_in_vfork_child(void);

#endif
