#include "scan/threads/trampoline.h"

#include "scan/threads/threads.h"

#include <errno.h>

#define AT_OFFSET(field, offset) \
    _Static_assert(offsetof(struct gl_gate, field) == (offset), "the assembly reads " #field)
AT_OFFSET(rbx, GL_GATE_RBX);
AT_OFFSET(pc, GL_GATE_PC);
AT_OFFSET(args, GL_GATE_ARGS);
AT_OFFSET(step, GL_GATE_STEP);
AT_OFFSET(mask, GL_GATE_MASK);
AT_OFFSET(result, GL_GATE_RESULT);
AT_OFFSET(state, GL_GATE_STATE);
AT_OFFSET(care, GL_GATE_CARE);
AT_OFFSET(calm, GL_GATE_CALM);
AT_OFFSET(pid, GL_GATE_PID);
AT_OFFSET(tid, GL_GATE_TID);

extern const char gl_gate_start[], gl_gate_call[], gl_gate_returned[], gl_gate_end[];
extern const char gl_gate_clone[];

_Noreturn void gl_gate_enter(ucontext_t *context, struct gl_gate *gate, uint64_t xsave_features);

_Atomic uintptr_t gl_gate_clone_return;

/* Only to itself may a thread send SI_USER, which a full queue cannot refuse. */
const siginfo_t gl_self_stop = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_USER};

static struct gl_gate *gate_of(struct gl_call *call)
{
    return (struct gl_gate *)((char *)call - offsetof(struct gl_gate, call));
}

struct gl_call *gl_gate_undo(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context);
    bool abandoned = atomic_exchange(&thread->state, GL_RUNNING) >= GL_IN_CALL;
    if (!gl_range_has((struct gl_range){(uintptr_t)gl_gate_start, (uintptr_t)gl_gate_end}, pc)) {
        /* A handler that we never saw installed runs over the gate, and may yet return to it. */
        thread->current_gate = (thread->current_gate + abandoned) % GL_COUNT(thread->gates);
        return NULL;
    }
    struct gl_gate *gate = (struct gl_gate *)*gl_context_register(context, REG_RBX);
    struct gl_call *call = &gate->call;
    if (pc == (uintptr_t)gl_gate_returned) {
        gl_call_absorb(call, (long)*gl_context_result(context), true);
    } else if (pc > (uintptr_t)gl_gate_returned) {
        gl_call_absorb(call, gate->result, false);
    } else if (pc == (uintptr_t)gl_gate_call &&
               gl_context_left_call(context, pc + GL_SYSCALL_BYTES)) {
        call->begun = true; /* the kernel has wound it back for SA_RESTART */
    }
    *gl_context_register(context, REG_RBX) = gate->rbx;
    *gl_context_pc(context) = gate->pc;
    *gl_context_result(context) = (uintptr_t)call->result;
    *gl_context_mask(context) = gate->program_mask;
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        *gl_context_argument(context, i) = gate->args[i];
    gl_context_settle_call(context);
    return call;
}

struct gl_call *gl_gate_new_call(struct gl_thread *thread, ucontext_t *context, long number)
{
    struct gl_call *call = &thread->gates[thread->current_gate].call;
    *call = (struct gl_call){.request = gl_request_of(context, number)};
    if (gl_wait_describes(thread, context))
        call->start_ns = thread->wait.start_ns;
    return call;
}

/* The result has overwritten the number. What the kernel said of the thread just before the stop
 * comes first. Code that names one call, as an inline one does, is as good. Code that serves many
 * calls is known by the wrapper that led there. */
static long number_of_returned_call(struct gl_thread *thread, ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context), sp = *gl_context_sp(context);
    struct gl_request seen = thread->hint.request, now = gl_request_of(context, seen.number);
    bool hinted = thread->hint.pc == pc && thread->hint.sp == sp && seen.number >= 0 &&
                  seen.number != SYS_restart_syscall && !memcmp(&seen, &now, sizeof now);
    long number = hinted ? seen.number : gl_call_number_at(context);
    return number < 0 && gl_wait_describes(thread, context) ? thread->wait.request.number : number;
}

struct gl_call *gl_gate_adopt(struct gl_thread *thread, ucontext_t *context)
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
        call = gl_gate_new_call(thread, context, result);
        call->begun = true;
        *gl_context_pc(context) += GL_SYSCALL_BYTES;
    } else if (gl_context_left_call(context, pc) && (result == -EINTR || result > 0)) {
        long number = number_of_returned_call(thread, context);
        if (number < 0)
            return NULL;
        call = gl_gate_new_call(thread, context, number);
        gl_call_absorb(call, result, true);
    } else {
        return NULL;
    }
    gl_context_settle_call(context);
    return call;
}

void gl_gate_interrupt(struct gl_call *call, ucontext_t *context, bool restart)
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

void gl_gate_resume(struct gl_thread *thread, struct gl_call *call, ucontext_t *context)
{
    if (call->finished)
        return;
    struct gl_gate *gate = gate_of(call);
    gate->rbx = *gl_context_register(context, REG_RBX);
    gate->pc = *gl_context_pc(context);
    memcpy(gate->args, call->request.args, sizeof gate->args);
    gate->state = &thread->state;
    gate->pid = gl_threads.pid;
    gate->tid = thread->tid;

    /* Until the call sets its own mask, signals that it would block must wait. */
    uint64_t call_mask = 0;
    gate->program_mask = *gl_context_mask(context);
    if (call->begun && gl_call_mask(&call->request, &call_mask))
        call_mask &= ~(GL_SIGNAL_BIT(GL_STOP_SIGNAL) | GL_DISPATCH_SIGNALS);
    gate->mask = gate->program_mask | call_mask;

    bool revisit = gl_call_plan(call, &gate->step) || gate->mask != gate->program_mask;
    bool answers = !(gate->mask & GL_SIGNAL_BIT(GL_STOP_SIGNAL));
    bool sleeps = answers && !gl_thread_defers_stops(thread) && gl_call_sleeps(&call->request);
    gate->care = sleeps ? UINT32_MAX : 0;
    gate->calm = sleeps && thread->enlisted ? GL_ATTEND_DISPATCH : 0;
    if (revisit)
        gate->calm = UINT32_MAX;

    thread->state = GL_IN_CALL; /* pins count only then */
    if (gl_threads.hooks)
        gl_threads.hooks->pin_buffers(thread, &call->request);
    thread->state = sleeps ? GL_ASLEEP : GL_IN_CALL;
    gl_gate_enter(context, gate, gl_context_xsave(context).features);
}

bool gl_gate_repeat_clone(ucontext_t *context)
{
    uintptr_t site = 0, pc = *gl_context_pc(context);
    if (!atomic_compare_exchange_strong(&gl_gate_clone_return, &site, pc) && site != pc)
        return false;
    *gl_context_pc(context) = (uintptr_t)gl_gate_clone;
    return true;
}
