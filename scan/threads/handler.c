#include "scan/threads/handler.h"

#include "scan/os/guard.h"
#include "scan/os/service.h"
#include "scan/threads/altstack.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/borrowing.h"
#include "scan/threads/delivery.h"
#include "scan/threads/dying.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/stop.h"

enum { CODE_OF_DISPATCH = 2 }; /* SYS_USER_DISPATCH, which old headers lack */

void gl_handler_prepare_thread(struct gl_thread *thread)
{
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    if (!thread->has_altstack)
        gl_altstack_install(thread);
    gl_signal_mask(SIG_SETMASK,
                   gl_hook_update_thread(thread, mask | gl_hook_hidden_signals(thread)));
}

void gl_handler_expect_threads(struct gl_thread *thread)
{
    if (!gl_guard_has_handler()) /* as after an exec that failed */
        gl_actions_take_over(0, 0);
    if (gl_actions_open_signals())
        return;
    gl_handler_prepare_thread(thread); /* its own alternate stack may not hold two frames */
    gl_actions_open();
}

static bool is_only_thread(void)
{
    GL_FOR_THREADS(thread)
    {
        if (thread->tid && thread != gl_thread_self_if_known())
            return false;
    }
    return !gl_service_count();
}

void gl_handler_before_exec(void)
{
    if (!gl_threads_in_own_process()) /* a child of vfork has actions of its own */
        gl_actions_give_back_ignored();
    else if (is_only_thread() && gl_actions_give_back_ignored())
        gl_guard_set_has_handler(false);
}

bool gl_handler_signal_waits(ucontext_t *context)
{
    uint64_t open = gl_actions_open_signals() & ~*gl_context_mask(context), pending = 0;
    if (open) {
        gl_signal_mask(SIG_BLOCK, ~gl_actions_unhandled());
        gl_sys(SYS_rt_sigpending, &pending, sizeof pending);
    }
    return pending & open;
}

/* ---- The entry ---- */

static void on_service_thread(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_signo == GL_STOP_SIGNAL)
        gl_service_on_signal();
    else if (gl_signal_is_fault(info))
        gl_deliver_default(info, context);
    else
        gl_guard_keep_sent(info);
}

static void on_stop(struct gl_thread *thread, ucontext_t *context)
{
    gl_dying_give_way();
    if (gl_thread_defers_stops(thread)) {
        thread->local->postponed |= GL_SIGNAL_BIT(GL_STOP_SIGNAL);
        return;
    }
    thread->unanswered = false;
    gl_suspend_if_singled_out(thread);
    gl_world_suspend(thread, context);
}

/* Whether an open signal has interrupted this very handler. The mask tells that, since it blocks
 * signals that libc never would. An inline system call could set the same mask, so the thread must
 * also be where the handler runs: on our alternate stack if it has that, or entering the
 * trampoline.
 */
static bool interrupts_handler(int number, ucontext_t *context)
{
    uint64_t open = gl_actions_open_signals(), mask = *gl_context_mask(context);
    return GL_SIGNAL_BIT(number) & open & ~mask && (mask | open) == GL_ALL_SIGNALS &&
           (context->uc_stack.ss_size != GL_ALTSTACK_BYTES ||
            gl_range_has(gl_stack_range(&context->uc_stack), *gl_context_sp(context)) ||
            gl_range_has(gl_cpu_exempt_code(), *gl_context_pc(context)));
}

/* The program has read our handler with an inline rt_sigaction, and calls it for its own. */
static void follow_chain(int number, siginfo_t *info, ucontext_t *context)
{
    struct gl_action action = gl_actions_displaced(number);
    if (gl_action_has_handler(&action))
        ((void (*)(int, siginfo_t *, void *))action.handler)(number, info, context);
    else if (action.handler == (uintptr_t)SIG_DFL && number != GL_STOP_SIGNAL)
        gl_actions_die_by(number);
}

/* A call that the signal interrupted is first taken over, so that the thread can be suspended, or
 * given a signal, as if it were between two instructions. The call goes on at the end. */
static void on_program_thread(struct gl_thread *thread, bool is_stop, siginfo_t *info,
                              ucontext_t *context)
{
    int number = info->si_signo;
    struct gl_call *call = gl_trampoline_undo(thread, context);
    bool slept = call && gl_call_sleeps(&call->request) && !gl_thread_defers_stops(thread);
    bool waits = thread->wait.checks_in && !gl_thread_defers_stops(thread);
    bool dispatched =
        number == SIGSYS && info->si_code == CODE_OF_DISPATCH && gl_hook_is_dispatched(thread);
    /* A seccomp filter trapped the call in the trampoline. The program expects its own address. */
    if (call && number == SIGSYS && gl_signal_is_fault(info))
        info->si_call_addr = (void *)*gl_context_pc(context);
    if (!call && !dispatched && !gl_signal_is_fault(info))
        call = gl_trampoline_adopt(thread, context);
    /* A handler that we did not wrap may have run over the trampoline, and been recorded since. */
    bool recorded = slept && thread->sp == *gl_context_sp(context);
    if (!recorded && (is_stop || dispatched || call || waits))
        gl_thread_capture(thread, context);
    gl_altstack_follow(thread, context);

    bool hidden =
        gl_hook_hidden_signals(thread) & GL_SIGNAL_BIT(number) && !gl_signal_is_fault(info);
    if (is_stop)
        on_stop(thread, context);
    else if (slept || waits)
        gl_world_suspend(thread, context); /* trampoline.check_in */
    gl_hook_update_context(thread, context);

    if (dispatched)
        gl_hook_on_trapped_call(thread, context);
    else if (hidden)
        gl_hook_on_hidden_signal(thread, info, context);
    else if (!is_stop || gl_safepoint_take_signal(thread, info, context))
        gl_deliver(thread, call, info, context);
    if (call)
        gl_trampoline_resume(thread, call, context);
}

void gl_on_signal(int number, siginfo_t *info, void *raw_context)
{
    ucontext_t *context = raw_context;
    if (__builtin_dwarf_cfa() != context) { /* the kernel puts it just above the return address */
        follow_chain(number, info, context);
        return;
    }
    /* system() puts our action back with glibc's restorer, whose sigreturn would be dispatched. */
    gl_frame_of(context)->return_address = (const void *)(uintptr_t)gl_sigreturn;
    if (interrupts_handler(number, context)) {
        gl_deliver_later(info, context);
        return;
    }
    if (gl_hook_on_fault(info, context))
        return;
    if (GL_SIGNAL_BIT(number) & GL_FAULT_SIGNALS && gl_signal_is_fault(info) &&
        gl_guard_catch(context))
        return;
    if (gl_is_service_stack(*gl_context_sp(context))) {
        on_service_thread(info, context);
        return;
    }
    /* glibc's own use of the stop signal, to make every thread change its ids, comes by tgkill. */
    bool is_stop = number == GL_STOP_SIGNAL && info->si_code != SI_TKILL;
    struct gl_thread *thread = gl_thread_in_handler(context);
    if (thread && gl_borrowed_thread_keeps(thread, info))
        return;
    if (thread)
        on_program_thread(thread, is_stop, info, context);
    else if (!is_stop)
        gl_deliver(NULL, NULL, info, context);
}
