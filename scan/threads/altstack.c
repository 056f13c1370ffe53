#include "scan/threads/altstack.h"

#include "scan/threads/barrier_hooks.h"
#include "scan/threads/private.h"

#include <errno.h>

enum { SMALLEST_ALTSTACK = 2048 };

static stack_t own_altstack(const struct gl_thread *thread)
{
    return (stack_t){.ss_sp = (void *)gl_thread_altstack(thread).start,
                     .ss_size = GL_ALTSTACK_BYTES};
}

bool gl_altstack_has(const struct gl_thread *thread, uintptr_t sp)
{
    return !(thread->program_altstack.ss_flags & GL_AUTODISARM) &&
           gl_range_has(gl_stack_range(&thread->program_altstack), sp - 1);
}

static stack_t program_view(const struct gl_thread *thread, uintptr_t sp)
{
    stack_t view = thread->program_altstack;
    view.ss_flags |= gl_altstack_has(thread, sp) ? SS_ONSTACK : 0;
    return view;
}

void gl_altstack_remember(struct gl_thread *thread, stack_t stack)
{
    if (stack.ss_flags & SS_DISABLE || !stack.ss_size)
        stack = (stack_t){.ss_flags = SS_DISABLE};
    stack.ss_flags &= ~SS_ONSTACK;
    thread->program_altstack = stack;
}

void gl_altstack_install(struct gl_thread *thread)
{
    stack_t ours = own_altstack(thread), previous = {0};
    thread->has_altstack = gl_sys(SYS_sigaltstack, &ours, &previous) == 0;
    if (thread->has_altstack && previous.ss_sp != ours.ss_sp)
        gl_altstack_remember(thread, previous);
}

void gl_altstack_follow(struct gl_thread *thread, ucontext_t *context)
{
    if (gl_threads.sealed) {
        if (thread->has_altstack)
            context->uc_stack = thread->program_altstack;
        thread->has_altstack = false;
        return;
    }
    if (!thread->has_altstack) {
        gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS); /* the handler is about to be off its stack */
        gl_altstack_remember(thread, context->uc_stack);
        gl_altstack_install(thread);
    }
    if (thread->has_altstack)
        context->uc_stack = own_altstack(thread);
    else
        gl_hook_uses_as_stack(gl_stack_range(&context->uc_stack));
}

static long change_altstack(struct gl_thread *thread, const stack_t *stack, uintptr_t sp)
{
    int mode = stack->ss_flags & ~GL_AUTODISARM;
    if (gl_altstack_has(thread, sp))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack->ss_size < SMALLEST_ALTSTACK)
        return -ENOMEM;
    gl_altstack_remember(thread, *stack);
    return 0;
}

long gl_altstack_exchange(const stack_t *stack, stack_t *previous)
{
    struct gl_thread *thread = gl_thread_self();
    if (!thread || gl_threads.sealed)
        return gl_sys_raw(SYS_sigaltstack, stack, previous);
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    long result = 0;
    if (thread->has_altstack) {
        *previous = program_view(thread, sp);
        result = stack ? change_altstack(thread, stack, sp) : 0;
    } else if ((result = gl_sys(SYS_sigaltstack, stack, previous)) == 0 && stack) {
        gl_altstack_remember(thread, *stack); /* the record is what keeps a malloc'ed one alive */
    }
    gl_signal_mask(SIG_SETMASK, mask);
    return result;
}

bool gl_altstack_is_hidden(void)
{
    const struct gl_thread *thread = gl_local.thread;
    return thread && thread->has_altstack &&
           gl_altstack_has(thread, (uintptr_t)__builtin_frame_address(0));
}

void gl_altstack_reclaim(struct gl_thread *thread, ucontext_t *context)
{
    if (!thread->has_altstack)
        return;
    stack_t ours = own_altstack(thread);
    if (context->uc_stack.ss_sp != ours.ss_sp)
        gl_altstack_remember(thread, context->uc_stack);
    context->uc_stack = ours;
}
