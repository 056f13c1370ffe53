#include "scan/threads/trampoline.h"

#include "scan/threads/barrier_hooks.h"
#include "scan/threads/private.h"
#include "scan/threads/threads.h"

#include <errno.h>

#define AT_OFFSET(field, offset)                                                      \
    _Static_assert(offsetof(struct gl_trampoline, field) == (offset), "the assembly " \
                                                                      "reads " #field)
AT_OFFSET(rbx, GL_TRAMPOLINE_RBX);
AT_OFFSET(pc, GL_TRAMPOLINE_PC);
AT_OFFSET(args, GL_TRAMPOLINE_ARGS);
AT_OFFSET(step, GL_TRAMPOLINE_STEP);
AT_OFFSET(mask, GL_TRAMPOLINE_MASK);
AT_OFFSET(result, GL_TRAMPOLINE_RESULT);
AT_OFFSET(state, GL_TRAMPOLINE_STATE);
AT_OFFSET(watched, GL_TRAMPOLINE_WATCHED);
AT_OFFSET(expected, GL_TRAMPOLINE_EXPECTED);
AT_OFFSET(pid, GL_TRAMPOLINE_PID);
AT_OFFSET(tid, GL_TRAMPOLINE_TID);

extern const char gl_trampoline_start[], gl_trampoline_call[], gl_trampoline_returned[],
    gl_trampoline_end[];
extern const char gl_trampoline_clone[];

_Noreturn void gl_trampoline_enter(ucontext_t *context, struct gl_trampoline *trampoline,
                                   uint64_t xsave_features);

_Atomic uintptr_t gl_trampoline_clone_return;

/* Only to itself may a thread send SI_USER, which a full queue cannot refuse. */
const siginfo_t gl_self_stop = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_USER};

static struct gl_trampoline *trampoline_of(struct gl_call *call)
{
    return (struct gl_trampoline *)((char *)call - offsetof(struct gl_trampoline, call));
}

struct gl_call *gl_trampoline_undo(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context);
    bool abandoned = atomic_exchange(&thread->state, GL_RUNNING) >= GL_IN_CALL;
    if (!gl_range_has(
            (struct gl_range){(uintptr_t)gl_trampoline_start, (uintptr_t)gl_trampoline_end}, pc)) {
        /* If it was in a call all the same, a handler that we did not wrap runs over the
         * trampoline, and may yet return to it. So further calls get the next one. */
        thread->current_trampoline =
            (thread->current_trampoline + abandoned) % GL_COUNT(thread->trampolines);
        return NULL;
    }
    struct gl_trampoline *trampoline =
        (struct gl_trampoline *)*gl_context_register(context, REG_RBX);
    struct gl_call *call = &trampoline->call;
    if (pc == (uintptr_t)gl_trampoline_returned) {
        gl_call_absorb(call, (long)*gl_context_result(context), true);
    } else if (pc > (uintptr_t)gl_trampoline_returned) {
        gl_call_absorb(call, trampoline->result, false);
    } else if (pc == (uintptr_t)gl_trampoline_call &&
               gl_context_left_call(context, pc + GL_SYSCALL_BYTES)) {
        call->begun = true; /* the kernel has wound it back for SA_RESTART */
    }
    *gl_context_register(context, REG_RBX) = trampoline->rbx;
    *gl_context_pc(context) = trampoline->pc;
    *gl_context_result(context) = (uintptr_t)call->result;
    *gl_context_mask(context) = trampoline->program_mask;
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        *gl_context_argument(context, i) = trampoline->args[i];
    gl_context_settle_call(context);
    return call;
}

struct gl_call *gl_trampoline_new_call(struct gl_thread *thread, ucontext_t *context, long number)
{
    struct gl_call *call = &thread->trampolines[thread->current_trampoline].call;
    *call = (struct gl_call){.request = gl_request_of(context, number)};
    if (gl_wait_describes(thread, context))
        call->start_ns = thread->wait.start_ns;
    return call;
}

/* The result has overwritten the call's number. There are three ways to learn it, in this order:
 * what /proc showed just before the stop, the instructions of an inline call, and the record of the
 * wrapper that led there. */
static long number_of_returned_call(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context), sp = *gl_context_sp(context);
    struct gl_request seen = thread->hint.request, now = gl_request_of(context, seen.number);
    bool hinted = thread->hint.pc == pc && thread->hint.sp == sp && seen.number >= 0 &&
                  seen.number != SYS_restart_syscall && !memcmp(&seen, &now, sizeof now);
    long number = hinted ? seen.number : gl_call_number_at(context);
    return number < 0 && gl_wait_describes(thread, context) ? thread->wait.request.number : number;
}

struct gl_call *gl_trampoline_adopt(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context);
    long result = (long)*gl_context_result(context);
    if (gl_range_has(gl_cpu_exempt_code(), pc))
        return NULL;
    struct gl_call *call;
    if (gl_context_left_call(context, pc + GL_SYSCALL_BYTES)) {
        /* Left to SA_RESTART, the call would miss a real signal that arrives during the stop. */
        struct gl_request request = gl_request_of(context, result);
        if (!gl_call_sleeps(&request))
            return NULL;
        call = gl_trampoline_new_call(thread, context, result);
        call->begun = true;
        *gl_context_pc(context) += GL_SYSCALL_BYTES;
    } else if (gl_context_left_call(context, pc) && (result == -EINTR || result > 0)) {
        long number = number_of_returned_call(thread, context);
        if (number < 0)
            return NULL;
        call = gl_trampoline_new_call(thread, context, number);
        gl_call_absorb(call, result, true);
    } else {
        return NULL;
    }
    gl_context_settle_call(context);
    return call;
}

void gl_trampoline_interrupt(struct gl_call *call, ucontext_t *context, bool restart)
{
    if (call->finished)
        return;
    if (call->moved)
        *gl_context_result(context) = call->moved;
    else if (!call->begun || (restart && !call->interrupted))
        gl_context_rewind_call(context, call->request.number);
    else
        *gl_context_result(context) = (uintptr_t)-EINTR;
}

void gl_trampoline_resume(struct gl_thread *thread, struct gl_call *call, ucontext_t *context)
{
    if (call->finished)
        return;
    struct gl_trampoline *trampoline = trampoline_of(call);
    trampoline->rbx = *gl_context_register(context, REG_RBX);
    trampoline->pc = *gl_context_pc(context);
    memcpy(trampoline->args, call->request.args, sizeof trampoline->args);
    trampoline->state = &thread->state;
    trampoline->pid = gl_threads.pid;
    trampoline->tid = thread->tid;

    /* Until the call sets its own mask, signals that it would block must wait. */
    uint64_t call_mask = 0;
    trampoline->program_mask = *gl_context_mask(context);
    if (call->begun && gl_call_mask(&call->request, &call_mask))
        call_mask &= ~(GL_SIGNAL_BIT(GL_STOP_SIGNAL) | GL_DISPATCH_SIGNALS);
    trampoline->mask = trampoline->program_mask | call_mask;

    /* If the result needs more work, or the mask restoring, no value of gl_attention will do. */
    bool revisit =
        gl_call_plan(call, &trampoline->step) || trampoline->mask != trampoline->program_mask;
    bool answers = !(trampoline->mask & GL_SIGNAL_BIT(GL_STOP_SIGNAL));
    bool sleeps = answers && !gl_thread_defers_stops(thread) && gl_call_sleeps(&call->request);
    trampoline->watched = sleeps ? UINT32_MAX : 0;
    trampoline->expected = sleeps && gl_hook_is_dispatched(thread) ? GL_ATTEND_DISPATCH : 0;
    if (revisit)
        trampoline->expected = UINT32_MAX;

    GL_CHECK("trampoline.check_in", !sleeps || thread->sp == *gl_context_sp(context));
    thread->state = GL_IN_CALL; /* pins count only then */
    gl_hook_before_call(thread, &call->request);
    gl_thread_count_nap(thread);
    thread->state = sleeps ? GL_ASLEEP : GL_IN_CALL;
    gl_trampoline_enter(context, trampoline, gl_context_xsave(context).features);
}

bool gl_trampoline_repeat_clone(ucontext_t *context)
{
    uintptr_t site = 0, pc = *gl_context_pc(context);
    if (!atomic_compare_exchange_strong(&gl_trampoline_clone_return, &site, pc) && site != pc)
        return false;
    *gl_context_pc(context) = (uintptr_t)gl_trampoline_clone;
    return true;
}
