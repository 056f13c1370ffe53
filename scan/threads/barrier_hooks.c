#include "scan/threads/barrier_hooks.h"

#include "scan/threads/private.h"

static const struct gl_barrier_hooks *_Atomic hooks;

void gl_barrier_hooks_install(const struct gl_barrier_hooks *installed)
{
    hooks = installed;
}

bool gl_barrier_hooks_installed(void)
{
    return hooks != NULL;
}

void gl_dispatch_set_wanted(bool wanted)
{
    if (wanted)
        gl_attention |= GL_ATTEND_DISPATCH;
    else
        gl_attention &= ~(uint32_t)GL_ATTEND_DISPATCH;
}

bool gl_dispatch_is_wanted(void)
{
    return gl_attention & GL_ATTEND_DISPATCH;
}

bool gl_hook_is_dispatched(struct gl_thread *thread)
{
    return hooks && hooks->is_dispatched(thread);
}

uint64_t gl_hook_hidden_signals(struct gl_thread *thread)
{
    return hooks ? hooks->hidden_signals(thread) : 0;
}

uint64_t gl_hook_update_thread(struct gl_thread *thread, uint64_t program_mask)
{
    return hooks ? hooks->update_thread(thread, program_mask) : program_mask;
}

void gl_hook_update_context(struct gl_thread *thread, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context);
    *mask = gl_hook_update_thread(thread, *mask | gl_hook_hidden_signals(thread));
}

bool gl_hook_on_fault(const siginfo_t *info, ucontext_t *context)
{
    return hooks && hooks->on_fault(info, context);
}

void gl_hook_on_trapped_call(struct gl_thread *thread, ucontext_t *context)
{
    if (hooks)
        hooks->on_trapped_call(thread, context);
}

void gl_hook_on_hidden_signal(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    if (hooks)
        hooks->on_hidden_signal(thread, info, context);
}

void gl_hook_before_call(struct gl_thread *thread, const struct gl_request *request)
{
    if (hooks)
        hooks->before_call(thread, request);
}

void gl_hook_uses_as_stack(struct gl_range range)
{
    if (hooks)
        hooks->uses_as_stack(range);
}
