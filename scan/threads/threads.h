/* threads.h - a record for each of the program's threads. stop.h is the place to start reading.
 *
 * Ownership  Records are reused but never freed, so the list can be walked without a lock. A thread
 *            writes its own record, mostly in its handlers; the collector reads it in a pause.
 * Locking    One lock guards the taking of records. It is held only with every signal blocked, with
 *            stops deferred, or by the collector.
 * Signals    Everything here is async-signal-safe.
 * Fork       The lock is held across fork. The child keeps only the caller's record. */
#ifndef GL_THREADS_H
#define GL_THREADS_H

#include "scan/threads/trampoline.h"
#include "scan/threads/waiters.h"

#define GL_ALTSTACK_BYTES (64 * GL_KIB)
enum { GL_REGISTER_WORDS = 384, GL_BARRIER_SLOT_WORDS = 68, GL_KEPT_FAULTS = 3 };

/* What a stop has to do about a thread. */
enum gl_thread_state {
    GL_RUNNING, /* signal it */
    GL_WAITING, /* nothing: it is in a wrapped blocking call (waiters.h) */
    GL_IN_CALL, /* signal it: it is in the trampoline, but its call may change memory or mappings */
    GL_ASLEEP,  /* nothing: it is in the trampoline, in a call that only sleeps */
};

/* The part of a thread's state that is in static TLS. Only scan/threads writes it. */
struct gl_local {
    struct gl_thread *thread;
    volatile unsigned deferrals;    /* how many calls of gl_defer_stops are open */
    unsigned interrupted_deferrals; /* of code that one of the program's handlers is running over */
    volatile uint64_t postponed;    /* signals that wait for gl_allow_stops */
    bool lent_to_vfork;             /* a child may be running with this TLS */
};

extern __thread struct gl_local gl_local;

struct gl_thread {
    struct gl_thread *next;
    struct gl_thread *_Atomic next_by_id; /* in its bucket, or among the unused records */
    _Atomic int tid;                      /* 0 when unused, -1 while reserved (gl_thread_reserve) */
    _Atomic uint32_t state;               /* an enum gl_thread_state */
    _Atomic uint32_t suspended_in;        /* the serial number of the stop that it last answered */
    _Atomic bool unanswered; /* was sent the stop signal, and has not been heard from since */
    _Atomic bool exiting;
    _Atomic bool cancelled; /* it may unwind at any moment, so a stop cannot trust GL_WAITING */
    bool silent;            /* a zombie leader or a kernel worker: counted, but never stopped */
    uint32_t settled_in;    /* the last stop in which the collector saw it suspended or asleep */
    _Atomic uint32_t naps;  /* how often it has become a sleeper */
    uint32_t naps_at_stop;
    uint32_t
        stirred_in; /* the last stop that did not find it in the same sleep as the one before */

    struct gl_local *local; /* NULL until the thread itself has entered the library */
    struct gl_cache *cache; /* the allocator's, which the record's next thread inherits */

    /* What a reserved record carries to a new thread. */
    void *(*start)(void *);
    void *volatile start_argument;
    uint64_t start_blocked; /* signals that it has to block first */

    uintptr_t control_block;
    struct gl_range stack; /* empty where unknown */
    size_t guard_bytes;
    bool has_altstack;        /* ours, which lies just below this record */
    stack_t program_altstack; /* what the program believes that it has */

    siginfo_t kept_signal; /* a real-time one that waits for gl_allow_stops; si_signo 0 if none */

    _Atomic bool borrowed; /* borrowing.h */
    siginfo_t kept_faults[GL_KEPT_FAULTS];

    struct gl_wait wait;
    struct {
        struct gl_request request;
        uintptr_t sp, pc;
    } hint; /* the call that /proc showed it blocked in, just before the stop */

    uintptr_t barrier_slot[GL_BARRIER_SLOT_WORDS]; /* opaque here, and zero at first */

    /* As of its last stop. Only words that might be heap addresses are kept. */
    _Atomic uintptr_t sp;
    size_t register_count;
    uintptr_t registers[GL_REGISTER_WORDS];

    size_t current_trampoline;
    struct gl_trampoline trampolines[4];
};

/* ---- The process ---- */

/* At start-up. The records then belong to the calling process. */
void gl_threads_init(void);
int gl_threads_pid(void);

/* False in a child that shares or has copied the records and does not own them, as after vfork. */
bool gl_threads_in_own_process(void);

/* For a seccomp filter that forbids our calls: no new records, and no work on signals, for good. */
void gl_threads_seal(void);
bool gl_threads_sealed(void);

/* Some stack may lie inside another, so live frames can be below a stack pointer. */
void gl_threads_note_nested_stacks(void);
bool gl_threads_have_nested_stacks(void);

/* Before a clone with these flags, whose child may use the caller's TLS. */
void gl_threads_before_clone(uint64_t flags);

/* From a control block to the rseq area that glibc registers, which the kernel writes to. */
void gl_threads_set_rseq_offset(ptrdiff_t offset);
uintptr_t gl_thread_rseq_area(const struct gl_thread *thread);

void gl_threads_lock(void);
void gl_threads_unlock(void);

/* In a forked child, under the lock. */
void gl_threads_after_fork(void);

/* ---- Records ---- */

struct gl_thread *gl_threads_first(void);

/* How many records there are, unused ones included. */
size_t gl_threads_record_count(void);

/* Visits unused records too. */
#define GL_FOR_THREADS(thread) \
    for (struct gl_thread * (thread) = gl_threads_first(); (thread); (thread) = (thread)->next)

/* The caller's record, made if need be. NULL when memory runs out, once sealed, or in a child of
 * vfork whose parent has none yet. */
struct gl_thread *gl_thread_self(void);

/* The caller's record if it has one already, or NULL. */
GL_INLINE struct gl_thread *gl_thread_self_if_known(void)
{
    return gl_local.thread;
}

/* Like gl_thread_self, for the handler, which cannot rely on TLS. */
struct gl_thread *gl_thread_in_handler(ucontext_t *context);

/* The record of a thread that the collector found, made if need be. */
struct gl_thread *gl_thread_for(int tid);

/* A record that keeps a new thread's argument alive until the thread has taken it. */
struct gl_thread *gl_thread_reserve(void *(*start)(void *), void *argument);
void gl_thread_release(struct gl_thread *reserved);

/* Releases the record if its thread no longer exists. */
bool gl_thread_reap(struct gl_thread *thread);

/* Records the calling thread's roots, where its registers are on the stack above `sp`. */
void gl_thread_capture_frame(struct gl_thread *thread, uintptr_t sp);

/* Records them from a signal's context. */
void gl_thread_capture(struct gl_thread *thread, ucontext_t *context);

/* For the thread itself, before it takes a state in which stops leave it asleep. */
GL_INLINE void gl_thread_count_nap(struct gl_thread *thread)
{
    gl_store_relaxed(&thread->naps, gl_load_relaxed(&thread->naps) + 1);
}

GL_INLINE bool gl_thread_defers_stops(const struct gl_thread *thread)
{
    return thread->local && thread->local->deferrals;
}

GL_INLINE struct gl_range gl_thread_altstack(const struct gl_thread *thread)
{
    return (struct gl_range){(uintptr_t)thread - GL_ALTSTACK_BYTES, (uintptr_t)thread};
}

#endif
