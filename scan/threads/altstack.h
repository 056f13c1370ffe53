/* altstack.h - a thread's two alternate stacks: ours, which the kernel has, and the one that the
 * program believes it has. Our handler needs one, since the thread's stack may be tiny or
 * protected.
 *
 * Ownership  Each function is for the calling thread's own record.
 * Signals    Everything here is async-signal-safe. */
#ifndef GL_ALTSTACK_H
#define GL_ALTSTACK_H

#include "scan/threads/threads.h"

#define GL_AUTODISARM ((int)(1U << 31))

GL_INLINE struct gl_range gl_stack_range(const stack_t *stack)
{
    return (struct gl_range){(uintptr_t)stack->ss_sp, (uintptr_t)stack->ss_sp + stack->ss_size};
}

/* Whether `sp` is on the program's, as the kernel would judge it. */
bool gl_altstack_has(const struct gl_thread *thread, uintptr_t sp);

/* Whether the caller runs on the program's, unknown to the kernel. */
bool gl_altstack_is_hidden(void);

/* Records the program's, without telling the kernel. */
void gl_altstack_remember(struct gl_thread *thread, stack_t stack);

/* Gives the kernel ours. That fails while the thread runs on the program's. */
void gl_altstack_install(struct gl_thread *thread);

/* In the handler: sets the stack that sigreturn will install. That is ours, or once the threads are
 * sealed the program's, whose handlers the kernel then calls directly. */
void gl_altstack_follow(struct gl_thread *thread, ucontext_t *context);

/* Puts ours back into a frame that the program has seen, and may have changed. */
void gl_altstack_reclaim(struct gl_thread *thread, ucontext_t *context);

/* sigaltstack as the program should see it. Returns 0 or -errno. */
long gl_altstack_exchange(const stack_t *stack, stack_t *previous);

#endif
