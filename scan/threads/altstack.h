/* altstack.h - a thread's two alternate stacks: ours, which the kernel has, and the one that the
 * program believes it has. */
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

void gl_altstack_remember(struct gl_thread *thread, stack_t stack);

/* Fails while the thread runs on the program's; the kernel then keeps that one. */
void gl_altstack_install(struct gl_thread *thread);

/* In the handler: has the thread leave it with ours. Once sealed, the program's handlers go
 * straight to the kernel, and get their own back. */
void gl_altstack_follow(struct gl_thread *thread, ucontext_t *context);

/* Puts ours back into a frame that the program has seen, and may have changed. */
void gl_altstack_reclaim(struct gl_thread *thread, ucontext_t *context);

/* sigaltstack as the program should see it. Returns 0 or -errno. */
long gl_altstack_exchange(const stack_t *stack, stack_t *previous);

#endif
