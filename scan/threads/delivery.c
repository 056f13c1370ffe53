#include "scan/threads/delivery.h"

#include "scan/threads/altstack.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/dying.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/sigactions.h"
#include "scan/threads/stop.h"

static void (*before_death)(int);

static void raise_again(const siginfo_t *info)
{
    gl_signal_thread((int)gl_sys(SYS_getpid), (int)gl_sys(SYS_gettid), info);
}

void gl_deliver_later(const siginfo_t *info, ucontext_t *context)
{
    *gl_context_mask(context) |= GL_SIGNAL_BIT(info->si_signo);
    raise_again(info);
}

void gl_delivery_reclaim_frame(struct gl_thread *thread, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context);
    *mask = gl_hook_update_thread(thread, *mask);
    gl_altstack_reclaim(thread, context);
}

/* The signal arrives again at sigreturn, so a core shows the program's own context. */
void gl_deliver_default(const siginfo_t *info, ucontext_t *context)
{
    gl_dying_suspend_others(info->si_signo);
    gl_actions_restore_default(info->si_signo);
    *gl_context_mask(context) &= ~GL_SIGNAL_BIT(info->si_signo);
    raise_again(info);
}

static void run_before_death(int number, siginfo_t *info, void *context)
{
    before_death(number);
    gl_deliver_default(info, context);
}

void gl_delivery_before_death(void (*function)(int))
{
    before_death = function;
    gl_actions_take_over(0, GL_SIGNAL_BIT(SIGTERM) | GL_SIGNAL_BIT(SIGINT));
}

/* Entered as if the kernel had called it with `frame`, so it returns into gl_sigreturn. */
static void run_handler(void (*handler)(int, siginfo_t *, void *), uint64_t mask,
                        struct gl_thread *thread, int number, struct gl_signal_frame *frame)
{
    ucontext_t *context = (ucontext_t *)frame->context;
    bool has_tls = thread && thread->local;
    unsigned outer_deferrals = has_tls ? thread->local->interrupted_deferrals : 0;
    if (has_tls)
        thread->local->interrupted_deferrals = thread->local->deferrals;
    struct gl_wait wait = {0};
    bool lent_to_vfork = has_tls && thread->local->lent_to_vfork;
    if (has_tls) { /* the handler may never return to the wrapper */
        wait = thread->wait;
        thread->wait = (struct gl_wait){0};
    }
    uintptr_t pc = *gl_context_pc(context);
    gl_signal_mask(SIG_SETMASK, thread ? gl_hook_update_thread(thread, mask) : mask);
    handler(number, &frame->info, context);
    if (gl_threads.sealed)
        return;
    gl_signal_mask(SIG_BLOCK, ~gl_actions_unhandled());
    if (has_tls) /* swapcontext may have brought the frame to another thread */
        thread = gl_thread_self();
    if (has_tls && thread) {
        thread->local->interrupted_deferrals = outer_deferrals;
        thread->local->lent_to_vfork |= lent_to_vfork;
    }
    if (thread)
        gl_delivery_reclaim_frame(thread, context);
    if (has_tls && thread) /* even if the wrapper had filled in only part of the record */
        gl_wait_resume(thread, &wait, context, pc);
}

/* Go's runtime asks the kernel for the alternate stack by an inline call, takes ours for its own,
 * and aborts if its handler runs anywhere else. It is known by its flags, its full mask, and by
 * having one handler for everything, its preemption signal included. */
static bool is_go_handler(const struct gl_action *action)
{
    const uint64_t flags = SA_ONSTACK | SA_SIGINFO | SA_RESTART;
    const uint64_t mask = (GL_SIGNAL_BIT(GL_FIRST_QUEUED_SIGNAL) - 1) & ~GL_UNCATCHABLE_SIGNALS;
    return (action->flags & flags) == flags && (action->mask & mask) == mask &&
           action->handler == gl_actions_handler_of(SIGURG);
}

/* Makes the frame what the program expects, and moves it to where the kernel would have put it. */
static struct gl_signal_frame *place_frame(struct gl_thread *thread, const struct gl_action *action,
                                           ucontext_t *context)
{
    uintptr_t sp = *gl_context_sp(context);
    struct gl_range alternate = gl_stack_range(&thread->program_altstack);
    bool switches = action->flags & SA_ONSTACK && alternate.end && !gl_altstack_has(thread, sp);
    *gl_context_mask(context) |= gl_hook_hidden_signals(thread);
    if (thread->has_altstack)
        context->uc_stack = thread->program_altstack;
    if (thread->program_altstack.ss_flags & GL_AUTODISARM)
        gl_altstack_remember(thread, (stack_t){0});
    struct gl_range place = gl_frame_place(context, switches ? alternate.end : sp - GL_RED_ZONE);
    if ((switches || gl_altstack_has(thread, sp)) && place.start <= alternate.start)
        gl_actions_die_by(SIGSEGV); /* as when the kernel finds no room for the frame */
    struct gl_range here = {(uintptr_t)&place - GL_PAGE, gl_context_vector_registers(context).end};
    bool on_that_stack = gl_range_overlaps(place, here);
    if (on_that_stack || (!alternate.end && is_go_handler(action)))
        return gl_frame_of(context);
    gl_hook_uses_as_stack((struct gl_range){place.start - GL_PAGE, place.end});
    return gl_frame_copy(context, place);
}

static _Noreturn void enter_handler(struct gl_thread *thread, const struct gl_action *action,
                                    int number, uint64_t mask, ucontext_t *context)
{
    /* Off our alternate stack, an open signal could no longer tell that it interrupts us. */
    if (GL_SIGNAL_BIT(number) & GL_WORKING_SIGNALS)
        gl_signal_mask(SIG_BLOCK, ~gl_actions_unhandled() | action->mask);
    mask |= action->mask | (action->flags & SA_NODEFER ? 0 : GL_SIGNAL_BIT(number));
    mask &= ~GL_SIGNAL_BIT(GL_STOP_SIGNAL) | *gl_context_mask(context);
    struct gl_signal_frame *frame =
        thread ? place_frame(thread, action, context) : gl_frame_of(context);
    gl_cpu_enter_frame(action->handler, mask, (uintptr_t)thread, (uintptr_t)number, frame,
                       (void (*)(void))run_handler);
}

/* The mask in force when the signal arrived, which is not the saved one under sigsuspend. */
static uint64_t mask_at_delivery(const struct gl_call *call, ucontext_t *context)
{
    uint64_t mask = *gl_context_mask(context);
    if (call && call->interrupted)
        gl_call_mask(&call->request, &mask);
    return mask;
}

void gl_deliver(struct gl_thread *thread, struct gl_call *call, const siginfo_t *info,
                ucontext_t *context)
{
    int number = info->si_signo;
    bool pretends_to_block = thread && gl_hook_hidden_signals(thread) & GL_SIGNAL_BIT(number);
    if (thread && gl_safepoint_postpone(thread, info, context))
        return;
    struct gl_action action = gl_actions_for_delivery(number);
    if (action.handler == (uintptr_t)SIG_IGN && !gl_signal_is_fault(info))
        return;
    if (action.handler == (uintptr_t)SIG_DFL && before_death &&
        (number == SIGTERM || number == SIGINT))
        action = (struct gl_action){.handler = (uintptr_t)run_before_death,
                                    .mask = ~(GL_FAULT_SIGNALS | GL_SIGNAL_BIT(SIGSYS))};
    if (!gl_action_has_handler(&action) || (pretends_to_block && gl_signal_is_fault(info))) {
        gl_deliver_default(info, context);
        return;
    }
    GL_CHECK("trampoline.check_in", !thread || gl_world_lets_run(thread));
    uint64_t mask = mask_at_delivery(call, context) | (thread ? gl_hook_hidden_signals(thread) : 0);
    if (call)
        gl_trampoline_interrupt(call, context, action.flags & SA_RESTART);
    enter_handler(thread, &action, number, mask, context);
}
