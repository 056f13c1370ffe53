/* dispatch.c - the program's system calls while pages are protected. Runs in the SIGSYS handler. */
#include "scan/barrier/mprotect.h"

#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/threads/handler.h"

#include <errno.h>
#include <linux/sched.h>

/* For what cannot be done from the trampoline: the program makes the call itself, with no barrier.
 */
static void step_aside(struct gl_thread *thread, ucontext_t *context)
{
    gl_mprotect_lapse();
    uint64_t *mask = gl_context_mask(context);
    *mask = gl_handler_follow_barrier(thread, *mask | thread->hidden_mask);
    *gl_context_pc(context) -= GL_SYSCALL_BYTES;
}

/* Every signal is blocked here, so blocking more only has the kernel check the pointers. */
static long change_mask(struct gl_thread *thread, const uintptr_t *args, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context), previous = *mask | thread->hidden_mask, wanted;
    if (args[1]) {
        long result = gl_sys(SYS_rt_sigprocmask, SIG_BLOCK, args[1], NULL, args[3]);
        if (result < 0)
            return result;
        memcpy(&wanted, (const void *)args[1], sizeof wanted);
        if ((int)args[0] == SIG_BLOCK)
            wanted |= previous;
        else if ((int)args[0] == SIG_UNBLOCK)
            wanted = previous & ~wanted;
        else if ((int)args[0] != SIG_SETMASK)
            return -EINVAL;
        *mask = gl_handler_follow_barrier(thread, wanted & ~GL_UNCATCHABLE_SIGNALS);
    }
    struct gl_range output = gl_range_at(args[2], sizeof previous);
    thread->state = GL_IN_CALL;
    gl_mprotect_pin(thread, &output, args[2] != 0);
    long result = gl_sys(SYS_rt_sigprocmask, SIG_BLOCK, NULL, args[2], args[3]);
    if (result == 0 && args[2])
        memcpy((void *)args[2], &previous, sizeof previous);
    thread->state = GL_RUNNING;
    return result;
}

/* The frame is a handler's that was installed behind our back. */
static void return_from_signal(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t frame = *gl_context_sp(context);
    gl_mprotect_exempt(gl_range_at(frame, sizeof(struct gl_signal_frame)));
    gl_handler_reclaim_frame(thread, (ucontext_t *)frame);
    *gl_context_pc(context) = (uintptr_t)gl_sigreturn;
    *gl_context_mask(context) = GL_ALL_SIGNALS;
}

/* The child of our own pthread_create enlists before it touches more than its stack. */
static bool start_thread(struct gl_thread *thread, const struct gl_request *request,
                         ucontext_t *context)
{
    struct { /* the first version of struct clone_args */
        uint64_t flags, unread[4], stack, stack_size, tls;
    } clone = {.flags = request->args[0], .stack = request->args[1]};
    if (!thread->creating ||
        (request->number == SYS_clone3 && gl_copy_in(&clone, request->args[0], sizeof clone) < 0))
        return false;
    if (!(clone.flags & CLONE_THREAD))
        return false;
    uintptr_t top = clone.stack + clone.stack_size;
    uintptr_t control_block = request->number == SYS_clone3 ? clone.tls : request->args[4];
    gl_mprotect_exempt((struct gl_range){top - GL_PAGE, gl_max(top, control_block) + 1});
    *gl_context_result(context) = (uintptr_t)request->number;
    return gl_trampoline_repeat_clone(context);
}

/* Returns false for other calls. */
static bool remap(const struct gl_request *request, long *result)
{
    struct gl_remapping change = gl_remapping_of(request);
    uintptr_t new_break = request->args[0];
    if (request->number == SYS_brk)
        change.ranges[0] =
            (struct gl_range){new_break, new_break ? (uintptr_t)gl_sys(SYS_brk, 0) : 0};
    else if (!(change.span_flags & GL_SPAN_PROTECTED))
        return false;
    *result = gl_mprotect_remap(request, &change);
    gl_protection_changes += gl_call_protects(request->number);
    return true;
}

void gl_dispatch(struct gl_thread *thread, ucontext_t *context)
{
    long number = (long)*gl_context_result(context), result = 0;
    uintptr_t sp = *gl_context_sp(context);
    /* Before rcx, an argument of a foreign call, is cleared. */
    if (gl_context_call_is_foreign(context) || gl_handler_notices_tracer()) {
        step_aside(thread, context);
        return;
    }
    /* The barrier may have ended. And a signal that was kept for this thread comes before a call
     * that could block it. */
    bool sets_mask = number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn;
    if (!thread->enlisted || (sets_mask && gl_handler_signal_waits(context))) {
        gl_context_rewind_call(context, number);
        return;
    }
    if (!gl_range_has(thread->stack, sp))
        gl_mprotect_exempt((struct gl_range){sp - GL_RED_ZONE, sp});
    struct gl_call *call = gl_trampoline_new_call(thread, context, number);
    const struct gl_request *request = &call->request;
    gl_context_settle_call(context);
    if (number == SYS_rt_sigprocmask)
        *gl_context_result(context) = (uintptr_t)change_mask(thread, request->args, context);
    else if (number == SYS_rt_sigreturn)
        return_from_signal(thread, context);
    else if (remap(request, &result))
        *gl_context_result(context) = (uintptr_t)result;
    else if ((number == SYS_clone || number == SYS_clone3) &&
             start_thread(thread, request, context))
        return;
    else if (gl_syscall_of(request).in_place)
        step_aside(thread, context);
    else
        gl_trampoline_resume(thread, call, context);
}
