/* threads.h - a record for each of the program's threads.
 *
 * Ownership  Records are reused but never freed, so the list can be walked without a lock. A thread
 *            writes its own record, mostly in its handlers; the collector reads it in a pause.
 * Locking    `lock` guards the taking and releasing of records, and is held only with every signal
 *            blocked, with stops deferred, or by the collector. */
#ifndef GL_THREADS_H
#define GL_THREADS_H

#include "scan/heap/cache.h"
#include "scan/threads/trampoline.h"
#include "scan/threads/waiters.h"

#define GL_ALTSTACK_BYTES (64 * GL_KIB)
/* The mprotect barrier needs these, so an enlisted thread only pretends to block them. */
#define GL_DISPATCH_SIGNALS (GL_SIGNAL_BIT(SIGSEGV) | GL_SIGNAL_BIT(SIGSYS))
enum { GL_REGISTER_WORDS = 384, GL_PINS = 32 };

enum { GL_RUNNING, GL_WAITING, GL_IN_CALL, GL_ASLEEP }; /* the last two are in the trampoline */

/* Bits of gl_attention: reasons for a thread that wakes in the trampoline to go through its
 * handler. */
enum { GL_ATTEND_STOP = 1, GL_ATTEND_DISPATCH = 2 };
extern _Atomic uint32_t gl_attention;

/* What the fast paths need, in static TLS. */
struct gl_local {
    struct gl_cache *cache; /* never NULL */
    struct gl_thread *thread;
    volatile unsigned deferrals;
    unsigned interrupted_deferrals; /* of code that one of the program's handlers is running over */
    volatile uint64_t postponed;    /* signals that wait for gl_allow_stops */
    bool lent_to_vfork;             /* a child may be running with this TLS */
};

extern __thread struct gl_local gl_local;
extern struct gl_cache gl_no_cache;

struct gl_thread {
    struct gl_thread *next;
    _Atomic int tid; /* 0 when unused, -1 while it only carries `start` to a new thread */
    _Atomic uint32_t state;
    _Atomic uint32_t suspended_in; /* the stop that it last answered */
    _Atomic bool unanswered;       /* was sent the stop signal, and has not been heard from since */
    _Atomic bool exiting;
    bool silent;         /* a zombie leader or a kernel worker: counted, but never stopped */
    uint32_t settled_in; /* the collector's: the stop in which it last saw the thread safe */

    struct gl_local *local; /* NULL until the thread itself has called in */
    struct gl_cache *cache; /* kept for the record's next thread */
    void *(*start)(void *);
    void *volatile start_argument;

    uintptr_t control_block;
    struct gl_range stack; /* empty where unknown */
    size_t guard_bytes;
    bool has_altstack;        /* ours, which lies just below this record */
    stack_t program_altstack; /* what the program believes that it has */

    bool enlisted; /* its system calls are dispatched */
    bool creating; /* inside a pthread_create whose child will enlist by itself */
    volatile char selector;
    uint64_t hidden_mask; /* the GL_DISPATCH_SIGNALS that it pretends to block */

    siginfo_t kept_signal; /* a real-time one that waits for gl_allow_stops; si_signo 0 if none */

    struct gl_wait wait;
    struct {
        struct gl_request request;
        uintptr_t sp, pc;
    } hint; /* the call that it was blocked in just before the stop */

    /* As of its last stop. Only words that might be heap addresses are kept. */
    _Atomic uintptr_t sp;
    size_t register_count;
    uintptr_t registers[GL_REGISTER_WORDS];

    /* What the call in the trampoline may write to. Under the barrier's lock. */
    size_t pin_count;
    struct gl_range pins[GL_PINS];

    size_t current_trampoline;
    struct gl_trampoline trampolines[4];
};

/* The mprotect barrier's part in the handlers. All run with every signal blocked. */
struct gl_barrier_hooks {
    bool (*write_fault)(uintptr_t address); /* returns whether to retry the write */
    void (*dispatch)(struct gl_thread *thread, ucontext_t *context);
    void (*pin_buffers)(struct gl_thread *thread, const struct gl_request *request);
    void (*uses_as_stack)(struct gl_range range);
    void (*lapse)(void);
};

extern struct gl_threads {
    struct gl_lock lock;
    struct gl_thread *_Atomic first;
    int pid;
    ptrdiff_t rseq_offset;      /* from a control block to the area that glibc registers */
    _Atomic bool sealed;        /* seccomp: no more system calls for records or signals */
    _Atomic bool carved_stacks; /* some stack may lie inside another, below its stack pointer */
    _Atomic bool shares_tls;    /* some thread may take another's record for its own */
    _Atomic uint64_t traced_ns; /* when a thread last noticed a tracer */
    const struct gl_barrier_hooks *_Atomic hooks;
} gl_threads;

#define GL_FOR_THREADS(thread) \
    for (struct gl_thread * (thread) = gl_threads.first; (thread); (thread) = (thread)->next)

/* The caller's record, made if need be. NULL when memory runs out, once sealed, or in a child of
 * vfork whose parent has none yet. */
struct gl_thread *gl_thread_self(void);

/* The same in a handler, without TLS. */
struct gl_thread *gl_thread_in_handler(ucontext_t *context);

/* For a thread that the collector found. */
struct gl_thread *gl_thread_for(int tid);

/* A record that keeps a new thread's argument alive until the thread has taken it. */
struct gl_thread *gl_thread_reserve(void *(*start)(void *), void *argument);
void gl_thread_release(struct gl_thread *thread);

/* Releases the record if its thread no longer exists. */
bool gl_thread_reap(struct gl_thread *thread);

/* In a forked child, with `lock` held: only the caller is left. */
void gl_threads_after_fork(void);

/* Both record the calling thread's roots: the first if its registers are on the stack above `sp`.
 */
void gl_thread_capture_frame(struct gl_thread *thread, uintptr_t sp);
void gl_thread_capture(struct gl_thread *thread, ucontext_t *context);

GL_INLINE bool gl_thread_defers_stops(const struct gl_thread *thread)
{
    return thread->local && thread->local->deferrals;
}

GL_INLINE struct gl_range gl_thread_altstack(const struct gl_thread *thread)
{
    return (struct gl_range){(uintptr_t)thread - GL_ALTSTACK_BYTES, (uintptr_t)thread};
}

#endif
