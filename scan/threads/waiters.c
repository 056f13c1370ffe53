#include "scan/threads/waiters.h"

#include "scan/threads/barrier_hooks.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/sigactions.h"
#include "scan/threads/stop.h"

#include <sys/auxv.h>
#include <unwind.h>

enum { DEEPEST_FRAMES = 4096 }; /* bytes of stack between a wrapper and its system call */
enum { HAS_FSGSBASE = 2 };      /* Linux's flag for the instructions that read GS */

static _Atomic bool socket_timeouts_used;
static bool records_are_exact;

/* waiters_x86_64.S, and what it calls. */
long gl_wait_with_registers(void *function, const long *args, struct gl_thread *thread);
void gl_wait_begins(struct gl_thread *thread, uintptr_t *spare_word);
void gl_wait_ends(void);
_Unwind_Reason_Code gl_wait_unwinds(void);

void gl_waiters_note_socket_timeout(void)
{
    socket_timeouts_used = true;
}

void gl_waiters_set_exact(bool exact)
{
    records_are_exact = exact;
}

void gl_waiters_before_cancel(int tid)
{
    if (gl_threads.sealed || !gl_threads_in_own_process())
        return;
    gl_defer_stops();
    struct gl_thread *target = gl_thread_for(tid); /* a new thread may have no record yet */
    if (target)
        target->cancelled = true;
    gl_allow_stops();
    gl_world_await_release(); /* a stop that is under way may have passed it over already */
}

static void check_in(struct gl_thread *thread)
{
    /* A full barrier before the look at gl_attention. Until checks_in is cleared, a handler that
     * interrupts this waits for the stop itself. */
    atomic_exchange(&thread->state, GL_RUNNING);
    /* A child of fork can run before our fork handlers, with the parent's stop in its memory. */
    if (GL_UNLIKELY(gl_attention & GL_ATTEND_STOP) && gl_threads_in_own_process())
        gl_world_await_release();
    atomic_signal_fence(memory_order_seq_cst);
    thread->wait.checks_in = false;
    GL_CHECK("trampoline.check_in", gl_world_lets_run(thread));
}

static uintptr_t gs_base(void)
{
    static _Atomic enum { UNKNOWN, BY_INSTRUCTION, BY_CALL } way;
    if (GL_UNLIKELY(gl_load_relaxed(&way) == UNKNOWN)) {
        int saved_errno = errno;
        way = getauxval(AT_HWCAP2) & HAS_FSGSBASE ? BY_INSTRUCTION : BY_CALL;
        errno = saved_errno;
    }
    if (gl_load_relaxed(&way) == BY_INSTRUCTION)
        return gl_cpu_read_second_thread_register();
    return records_are_exact ? gl_cpu_second_thread_register() : 0;
}

/* The mprotect barrier has to pin the call's buffers, which it does in the trampoline. */
static bool may_wait(struct gl_thread *thread)
{
    return thread->wait.kind == GL_WAIT_PLAIN && !gl_hook_is_dispatched(thread) &&
           !gl_threads.shares_tls && !(gl_attention & GL_ATTEND_DISPATCH) &&
           !gl_thread_defers_stops(thread);
}

static void become_waiter(struct gl_thread *thread)
{
    thread->wait.checks_in = true;
    atomic_signal_fence(memory_order_seq_cst);
    gl_store_relaxed(&thread->sp, thread->wait.sp);
    gl_thread_count_nap(thread);
    atomic_exchange(&thread->state, GL_WAITING);
}

void gl_wait_begins(struct gl_thread *thread, uintptr_t *spare_word)
{
    *spare_word = gs_base();
    thread->wait.sp = (uintptr_t)spare_word;
    /* A stop signal that is on its way arrives during the getpid below. If it is still unanswered
     * after that, the thread blocks it, and it cannot interrupt the call. */
    for (bool called = false; may_wait(thread); called = true) {
        uint32_t stop = GL_CHECKING ? gl_world_announced_stop() : 0;
        become_waiter(thread);
        bool no_stop = !gl_attention && (called || !thread->unanswered);
        /* A handler that came in between has changed the state or the stack pointer. */
        if (GL_LIKELY(no_stop && thread->state == GL_WAITING && thread->sp == thread->wait.sp)) {
            GL_CHECK("waiter.unsignalled", !stop || gl_world_announced_stop() != stop);
            return;
        }
        check_in(thread);
        if (!gl_threads_in_own_process())
            return;
    }
}

/* A handler may have moved the caller to another thread meanwhile. */
void gl_wait_ends(void)
{
    struct gl_thread *thread = gl_local.thread;
    if (thread && thread->wait.checks_in)
        check_in(thread);
    if (thread)
        thread->wait.sp = 0;
}

/* The frame's personality routine, since cancellation unwinds through it. */
_Unwind_Reason_Code gl_wait_unwinds(void)
{
    gl_wait_ends();
    return _URC_CONTINUE_UNWIND;
}

static bool needs_start_time(const struct gl_request *request, const struct gl_syscall *row)
{
    if (row->waiting == GL_MILLISECONDS)
        return (int)request->args[row->at] > 0;
    if (row->waiting == GL_TIMESPEC)
        return request->args[row->at];
    return row->waiting >= GL_RECEIVES && gl_load_relaxed(&socket_timeouts_used);
}

/* No record is made until the handlers are ours: there are no stops before that, and a handler
 * could jump out of the call and leave the record behind. */
static struct gl_thread *thread_to_record(void)
{
    if (!gl_actions_taken_over() || gl_threads.sealed)
        return NULL;
    if (GL_UNLIKELY(gl_local.lent_to_vfork) && !gl_threads_in_own_process())
        return NULL;
    gl_local.lent_to_vfork = false;
    return gl_thread_self();
}

long gl_wait_in(void *function, const long args[GL_WAIT_ARGUMENTS],
                const struct gl_request *request, enum gl_wait_kind kind)
{
    long (*call)(long, long, long, long, long, long, long) = function;
    struct gl_thread *thread = thread_to_record();
    if (!thread)
        return call(args[0], args[1], args[2], args[3], args[4], args[5], args[6]);
    const struct gl_syscall *row = gl_syscall_row(request->number);
    uint64_t start_ns = needs_start_time(request, row) ? gl_now_ns() : 0;
    if (GL_UNLIKELY(thread->wait.checks_in)) /* under a handler that we never saw */
        check_in(thread);
    thread->wait.sp = 0;
    thread->wait.request = *request;
    thread->wait.kind = kind == GL_WAIT_PLAIN && row->locks_pipe ? GL_WAIT_BUSY : kind;
    thread->wait.start_ns = start_ns;
    return gl_wait_with_registers(function, args, thread);
}

bool gl_wait_describes(const struct gl_thread *thread, ucontext_t *context)
{
    const struct gl_wait *wait = &thread->wait;
    if (!wait->sp || wait->sp - *gl_context_sp(context) > DEEPEST_FRAMES)
        return false;
    unsigned known = wait->kind == GL_WAIT_UNNAMED ? 0 : wait->kind == GL_WAIT_FOREIGN ? 2 : 1;
    for (unsigned i = 0; i < known; i++)
        if ((uint32_t)*gl_context_argument(context, i) != (uint32_t)wait->request.args[i])
            return false;
    return true;
}

void gl_wait_resume(struct gl_thread *thread, const struct gl_wait *wait, ucontext_t *context,
                    uintptr_t pc)
{
    thread->wait = *wait;
    /* The thread is a waiter again if it is about to restart the call on record, and not one of our
     * own. A stop signal that is on its way arrives before that restart. */
    if (wait->checks_in && !gl_range_has(gl_cpu_exempt_code(), pc) &&
        *gl_context_pc(context) == pc && gl_wait_describes(thread, context) &&
        gl_context_is_at_call(context) && may_wait(thread))
        become_waiter(thread);
}
