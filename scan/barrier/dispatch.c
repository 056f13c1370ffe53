#include "scan/barrier/dispatch.h"

#include "scan/barrier/mprotect.h"
#include "scan/os/program_flags.h"
#include "scan/os/safe_read.h"
#include "scan/threads/delivery.h"
#include "scan/threads/handler.h"

#include <errno.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static _Atomic uint64_t traced_ns; /* when a thread last noticed a tracer */

/* ---- Turning dispatch on and off ---- */

/* Ends the barrier if the caller is traced: a tracer that detaches drops the signal that it holds,
 * and the trapped call would never be made. These two calls sleep only if a tracer stops them. */
static bool notices_tracer(void)
{
    struct rusage before = {0}, after = {0};
    gl_sys(SYS_getrusage, RUSAGE_THREAD, &before);
    gl_sys(SYS_getrusage, RUSAGE_THREAD, &after);
    if (after.ru_nvcsw - before.ru_nvcsw < 2)
        return false;
    traced_ns = gl_clock_ns(CLOCK_MONOTONIC);
    gl_mprotect_lapse();
    return true;
}

bool gl_dispatch_saw_tracer(void)
{
    return traced_ns && gl_now_ns() - traced_ns < GL_SECOND;
}

static uint64_t update_thread(struct gl_thread *thread, uint64_t program_mask)
{
    struct gl_dispatch_state *state = gl_dispatch_state(thread);
    bool wanted = gl_dispatch_is_wanted();
    if (wanted && !state->on && !notices_tracer()) {
        struct gl_range exempt = gl_cpu_exempt_code();
        state->selector = SYSCALL_DISPATCH_FILTER_BLOCK;
        state->on = gl_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                           exempt.start, exempt.end - exempt.start, &state->selector) == 0;
        if (!state->on)
            gl_mprotect_lapse();
    } else if (!wanted && state->on) {
        state->selector = SYSCALL_DISPATCH_FILTER_ALLOW;
        gl_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
        state->on = false;
    }
    state->hidden_mask = state->on ? program_mask & GL_DISPATCH_SIGNALS : 0;
    return program_mask & ~state->hidden_mask;
}

static bool is_dispatched(struct gl_thread *thread)
{
    return gl_dispatch_state(thread)->on;
}

static uint64_t hidden_signals(struct gl_thread *thread)
{
    return gl_dispatch_state(thread)->hidden_mask;
}

/* Ends the barrier, so that the signal can really be blocked, and sends it again. One that was sent
 * to the process goes to the process, since another thread may accept it. */
static void on_hidden_signal(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    gl_mprotect_lapse();
    gl_hook_update_context(thread, context);
    if (info->si_code == SI_USER)
        gl_signal_process(info);
    else
        gl_signal_thread((int)gl_sys(SYS_getpid), (int)gl_sys(SYS_gettid), info);
}

/* ---- Trapped calls ---- */

/* For what cannot be done from the trampoline: the program makes the call itself, with no barrier.
 */
static void lapse_and_retry(struct gl_thread *thread, ucontext_t *context)
{
    gl_mprotect_lapse();
    gl_hook_update_context(thread, context);
    *gl_context_pc(context) -= GL_SYSCALL_BYTES;
}

/* Emulates rt_sigprocmask on the mask in `context`. The real calls here change nothing, since every
 * signal is blocked: they only have the kernel check the program's pointers. */
static long change_mask(struct gl_thread *thread, const uintptr_t *args, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context), previous = *mask | hidden_signals(thread), wanted;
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
        *mask = update_thread(thread, wanted & ~GL_UNCATCHABLE_SIGNALS);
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

/* A trapped sigreturn comes from a handler that an inline system call installed. */
static void return_from_signal(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t frame = *gl_context_sp(context);
    gl_mprotect_exempt(gl_range_at(frame, sizeof(struct gl_signal_frame)));
    gl_delivery_reclaim_frame(thread, (ucontext_t *)frame);
    *gl_context_pc(context) = (uintptr_t)gl_sigreturn;
    *gl_context_mask(context) = GL_ALL_SIGNALS;
}

/* The child of our own pthread_create turns dispatch on before it touches more than its stack. */
static bool start_thread(struct gl_thread *thread, const struct gl_request *request,
                         ucontext_t *context)
{
    struct { /* the first version of struct clone_args */
        uint64_t flags, unread[4], stack, stack_size, tls;
    } clone = {.flags = request->args[0], .stack = request->args[1]};
    if (!gl_dispatch_state(thread)->creating_thread ||
        (request->number == SYS_clone3 && !gl_safe_read(&clone, request->args[0], sizeof clone)))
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

static void on_trapped_call(struct gl_thread *thread, ucontext_t *context)
{
    long number = (long)*gl_context_result(context), result = 0;
    uintptr_t sp = *gl_context_sp(context);
    /* Before rcx, an argument of a foreign call, is cleared. */
    if (gl_context_call_is_foreign(context) || notices_tracer()) {
        lapse_and_retry(thread, context);
        return;
    }
    /* The barrier may have ended. And a signal that was kept for this thread comes before a call
     * that could block it. */
    bool sets_mask = number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn;
    if (!is_dispatched(thread) || (sets_mask && gl_handler_signal_waits(context))) {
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
        lapse_and_retry(thread, context);
    else
        gl_trampoline_resume(thread, call, context);
}

static void pin_buffers(struct gl_thread *thread, const struct gl_request *request)
{
    struct gl_range ranges[GL_MOST_OUTPUTS];
    gl_mprotect_pin(thread, ranges, gl_call_outputs(request, ranges));
}

void gl_dispatch_install(void)
{
    static const struct gl_barrier_hooks hooks = {
        .is_dispatched = is_dispatched,
        .hidden_signals = hidden_signals,
        .update_thread = update_thread,
        .on_fault = gl_mprotect_on_fault,
        .on_trapped_call = on_trapped_call,
        .on_hidden_signal = on_hidden_signal,
        .before_call = pin_buffers,
        .uses_as_stack = gl_mprotect_exempt,
    };
    if (!gl_barrier_hooks_installed())
        gl_actions_take_over(GL_SIGNAL_BIT(SIGSYS), 0);
    gl_barrier_hooks_install(&hooks);
}

/* ---- Outside the handler ---- */

void gl_dispatch_set_creating_thread(struct gl_thread *self, bool creating)
{
    gl_dispatch_state(self)->creating_thread = creating;
}

/* Any trapped call exempts the stack that it was made on. That is done from the alternate stack, so
 * no page can be armed under the caller on the way. */
void gl_keep_stack_writable(void)
{
    if (gl_dispatch_is_wanted())
        gl_program_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

void gl_keep_new_stack_writable(struct gl_range stack)
{
    if (!gl_dispatch_is_wanted())
        return;
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    gl_mprotect_exempt(stack);
    gl_signal_mask(SIG_SETMASK, mask);
}
