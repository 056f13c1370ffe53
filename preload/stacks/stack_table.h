/* stack_table.h - the process's table of allocation stacks, and the lock of this folder.
 *
 * Locking  The lock guards additions to this table, the frame rules, the module records and the
 *          ignored blocks. Program threads take it, with stops deferred. It ranks early, since
 *          under it libunwind calls mmap and sigprocmask, and samples are added to the heap.
 * Signals  A handler that interrupted the allocator must not take it.
 * Fork     It is held across fork, and the child keeps the table. */
#ifndef GL_STACK_TABLE_H
#define GL_STACK_TABLE_H

#include "scan/os/lock.h"
#include "scan/report/stacks.h"

void gl_stacks_lock(void);
void gl_stacks_unlock(void);

/* For checks. By whom is not known. */
bool gl_stacks_are_locked(void);

/* Once, at start-up. Fails without memory. */
bool gl_stack_table_open(void);

/* Whether stacks are being recorded. Until then the table is empty. */
extern _Atomic bool gl_stack_table_opened;
GL_INLINE bool gl_stack_table_is_open(void)
{
    return gl_load_relaxed(&gl_stack_table_opened);
}

/* To read, which needs no lock. */
const struct gl_stacks *gl_stack_table(void);

/* The stack's id, or GL_NO_STACK. Takes the lock if the stack is new. */
uint32_t gl_stack_table_add(struct gl_stack stack);

#endif
