#include "scan/threads/handler.h"

#include "scan/os/guard.h"
#include "scan/os/service.h"
#include "scan/threads/altstack.h"
#include "scan/threads/barrier_hooks.h"
#include "scan/threads/dying.h"
#include "scan/threads/private.h"
#include "scan/threads/stop.h"

enum { DISPATCHED = 2 /* SYS_USER_DISPATCH */ };

static void (*farewell)(int);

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
    if (gl_actions_open_signals())
        return;
    gl_handler_prepare_thread(thread); /* its own alternate stack may not hold two frames */
    gl_actions_open();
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

void gl_handler_reclaim_frame(struct gl_thread *thread, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context);
    *mask = gl_hook_update_thread(thread, *mask);
    gl_altstack_reclaim(thread, context);
}

/* ---- The program's signals ---- */

static bool is_fault(const siginfo_t *info)
{
    return GL_SYNCHRONOUS_SIGNALS & GL_SIGNAL_BIT(info->si_signo) && info->si_code > 0;
}

static void raise_again(const siginfo_t *info)
{
    gl_signal_thread((int)gl_sys(SYS_getpid), (int)gl_sys(SYS_gettid), info);
}

/* Keeps the signal for this thread, until it is unblocked. */
static void hold_back(const siginfo_t *info, ucontext_t *context)
{
    *gl_context_mask(context) |= GL_SIGNAL_BIT(info->si_signo);
    raise_again(info);
}

/* The signal arrives again at sigreturn, so a core shows the program's own context. */
static void take_default_action(const siginfo_t *info, ucontext_t *context)
{
    gl_dying_hold_others(info->si_signo);
    gl_actions_restore_default(info->si_signo);
    *gl_context_mask(context) &= ~GL_SIGNAL_BIT(info->si_signo);
    raise_again(info);
}

static void say_farewell(int number, siginfo_t *info, void *context)
{
    farewell(number);
    take_default_action(info, context);
}

void gl_handler_before_death(void (*function)(int))
{
    farewell = function;
    gl_actions_take_over(0, GL_SIGNAL_BIT(SIGTERM) | GL_SIGNAL_BIT(SIGINT));
}

/* Entered in the frame's place, and returns into gl_sigreturn. */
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
        gl_handler_reclaim_frame(thread, context);
    if (has_tls && thread) /* also a record that the wrapper has only begun */
        gl_wait_resume(thread, &wait, context, pc);
}

static _Noreturn void enter_handler(struct gl_thread *thread, const struct gl_action *action,
                                    int number, uint64_t mask, ucontext_t *context)
{
    struct gl_signal_frame *frame = gl_frame_of(context);
    if (GL_SIGNAL_BIT(number) & GL_WORKING_SIGNALS)
        gl_signal_mask(SIG_BLOCK,
                       ~gl_actions_unhandled() | action->mask); /* for interrupts_handler */
    mask |= action->mask | (action->flags & SA_NODEFER ? 0 : GL_SIGNAL_BIT(number));
    mask &= ~GL_SIGNAL_BIT(GL_STOP_SIGNAL) | *gl_context_mask(context);
    if (thread) {
        uintptr_t sp = *gl_context_sp(context), top = sp - GL_RED_ZONE;
        struct gl_range alternate = gl_stack_range(&thread->program_altstack);
        bool switches = action->flags & SA_ONSTACK && alternate.end && !gl_altstack_has(thread, sp);
        if (switches)
            top = alternate.end;
        /* Go's runtime asks the kernel directly and takes our stack for its own. It is known by
         * having one handler for everything, its preemption signal included. */
        bool stays = action->flags & SA_ONSTACK && !alternate.end && action->flags & SA_SIGINFO &&
                     action->handler == gl_actions_handler_of(SIGURG);
        *gl_context_mask(context) |= gl_hook_hidden_signals(thread);
        if (thread->has_altstack)
            context->uc_stack = thread->program_altstack;
        if (thread->program_altstack.ss_flags & GL_AUTODISARM)
            gl_altstack_remember(thread, (stack_t){0});
        struct gl_range place = gl_frame_place(context, top);
        if ((switches || gl_altstack_has(thread, sp)) && place.start <= alternate.start)
            gl_actions_die_by(SIGSEGV); /* as when the kernel finds no room for the frame */
        struct gl_range here = {(uintptr_t)&place - GL_PAGE,
                                gl_context_vector_registers(context).end};
        if (!stays &&
            !gl_range_overlaps(place, here)) { /* else the kernel chose that stack itself */
            gl_hook_uses_as_stack((struct gl_range){place.start - GL_PAGE, place.end});
            frame = gl_frame_copy(context, place);
        }
    }
    gl_cpu_enter_frame(action->handler, mask, (uintptr_t)thread, (uintptr_t)number, frame,
                       (void (*)(void))run_handler);
}

/* Queueing a real-time signal again would change their order. So the thread keeps it, and blocks
 * the others. glibc's change of ids, which shares the stop signal, does no harm anywhere. */
static bool keep_signal(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    uint64_t *mask = gl_context_mask(context), stop = GL_SIGNAL_BIT(GL_STOP_SIGNAL);
    uint64_t queued = ~(GL_SIGNAL_BIT(GL_FIRST_QUEUED_SIGNAL) - 1) & ~stop;
    if (info->si_signo == GL_STOP_SIGNAL || *mask & stop || thread->kept_signal.si_signo)
        return false;
    thread->kept_signal = *info;
    thread->local->postponed |= queued & ~*mask;
    *mask |= queued;
    return true;
}

/* Turns the stop signal into the kept one, if the thread has left the allocator. */
static bool take_kept_signal(struct gl_thread *thread, siginfo_t *info, ucontext_t *context)
{
    if (!thread->kept_signal.si_signo || gl_thread_defers_stops(thread))
        return false;
    gl_signal_mask(SIG_BLOCK, ~gl_actions_unhandled()); /* as if it had come by itself */
    *info = thread->kept_signal;
    thread->kept_signal.si_signo = 0;
    *gl_context_mask(context) &=
        ~__atomic_exchange_n(&thread->local->postponed, 0, __ATOMIC_RELAXED);
    return true;
}

/* A handler that ran inside the allocator could deadlock on its locks or longjmp out of them. But
 * if one does run there, as for a fault, it may be waiting for this signal. */
static bool postpone(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context)
{
    if (!gl_thread_defers_stops(thread) ||
        thread->local->deferrals == thread->local->interrupted_deferrals || is_fault(info) ||
        GL_SIGNAL_BIT(info->si_signo) & GL_DISPATCH_SIGNALS)
        return false;
    if (info->si_signo >= GL_FIRST_QUEUED_SIGNAL)
        return keep_signal(thread, info, context);
    thread->local->postponed |= GL_SIGNAL_BIT(info->si_signo);
    hold_back(info, context);
    return true;
}

/* The mask in force when the signal arrived, which is not the saved one under sigsuspend. */
static uint64_t mask_at_delivery(const struct gl_call *call, ucontext_t *context)
{
    uint64_t mask = *gl_context_mask(context);
    if (call && call->interrupted)
        gl_call_mask(&call->request, &mask);
    return mask;
}

/* Returns if there is no handler to run. */
static void deliver(struct gl_thread *thread, struct gl_call *call, const siginfo_t *info,
                    ucontext_t *context)
{
    int number = info->si_signo;
    bool pretends_to_block = thread && gl_hook_hidden_signals(thread) & GL_SIGNAL_BIT(number);
    if (thread && postpone(thread, info, context))
        return;
    struct gl_action action = gl_actions_for_delivery(number);
    if (action.handler == (uintptr_t)SIG_IGN && !is_fault(info))
        return;
    if (action.handler == (uintptr_t)SIG_DFL && farewell && (number == SIGTERM || number == SIGINT))
        action = (struct gl_action){.handler = (uintptr_t)say_farewell,
                                    .mask = ~(GL_FAULT_SIGNALS | GL_SIGNAL_BIT(SIGSYS))};
    if (!gl_action_has_handler(&action) || (pretends_to_block && is_fault(info))) {
        take_default_action(info, context);
        return;
    }
    uint64_t mask = mask_at_delivery(call, context) | (thread ? gl_hook_hidden_signals(thread) : 0);
    if (call)
        gl_trampoline_interrupt(call, context, action.flags & SA_RESTART);
    enter_handler(thread, &action, number, mask, context);
}

/* ---- The entry ---- */

static void on_service_thread(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_signo == GL_STOP_SIGNAL)
        gl_service_on_signal();
    else if (is_fault(info))
        take_default_action(info, context);
    else
        gl_guard_keep_sent(info->si_signo);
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

/* Known by the handler's mask, which libc will not set. An inline system call can, so the thread
 * must also be where the handler runs: on our alternate stack if it has that, or entering the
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

void gl_on_signal(int number, siginfo_t *info, void *raw_context)
{
    ucontext_t *context = raw_context;
    if (__builtin_dwarf_cfa() != context) { /* the kernel puts it above the return address */
        follow_chain(number, info, context);
        return;
    }
    /* system() puts our action back with glibc's restorer, whose sigreturn would be dispatched. */
    gl_frame_of(context)->return_address = (const void *)(uintptr_t)gl_sigreturn;
    if (interrupts_handler(number, context)) {
        hold_back(info, context);
        return;
    }
    if (gl_hook_on_fault(info, context))
        return;
    if (GL_SIGNAL_BIT(number) & GL_FAULT_SIGNALS && is_fault(info) && gl_guard_catch(context))
        return;
    if (gl_is_service_stack(*gl_context_sp(context))) {
        on_service_thread(info, context);
        return;
    }
    /* glibc's own use of the stop signal, to make every thread change its ids, comes by tgkill. */
    bool is_stop = number == GL_STOP_SIGNAL && info->si_code != SI_TKILL;
    struct gl_thread *thread = gl_thread_in_handler(context);
    if (!thread) {
        if (!is_stop)
            deliver(NULL, NULL, info, context);
        return;
    }

    struct gl_call *call = gl_trampoline_undo(thread, context);
    bool registers_on_record =
        call && gl_call_sleeps(&call->request) && !gl_thread_defers_stops(thread);
    bool waits = thread->wait.checks_in && !gl_thread_defers_stops(thread);
    bool dispatched =
        number == SIGSYS && info->si_code == DISPATCHED && gl_hook_is_dispatched(thread);
    if (call && number == SIGSYS &&
        is_fault(info)) /* a filter trapped the call in the trampoline */
        info->si_call_addr = (void *)*gl_context_pc(context);
    if (!call && !dispatched && !is_fault(info))
        call = gl_trampoline_adopt(thread, context);
    if (!registers_on_record && (is_stop || dispatched || call || waits))
        gl_thread_capture(thread, context);
    gl_altstack_follow(thread, context);

    bool hidden = gl_hook_hidden_signals(thread) & GL_SIGNAL_BIT(number) && !is_fault(info);
    if (is_stop)
        on_stop(thread, context);
    else if (registers_on_record || waits)
        gl_world_suspend(thread, context); /* trampoline.check_in */
    gl_hook_update_context(thread, context);

    if (dispatched)
        gl_hook_on_trapped_call(thread, context);
    else if (hidden)
        gl_hook_on_hidden_signal(thread, info, context);
    else if (!is_stop || take_kept_signal(thread, info, context))
        deliver(thread, call, info, context);
    if (call)
        gl_trampoline_resume(thread, call, context);
}
