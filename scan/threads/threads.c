#include "scan/threads/threads.h"

#include "scan/mark/words.h"
#include "scan/os/own.h"
#include "scan/threads/private.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/sigactions.h"

#include <errno.h>
#include <sched.h>

enum { BUCKETS = 1024, RECORDS_PER_SEARCH = 64, CACHE_LINE = 64, COLOURS = 64 };

/* A record with an id is in that id's bucket, and one with 0 is unused. Only unused ones are added
 * without the lock. */
static struct {
    struct gl_thread *_Atomic buckets[BUCKETS], *_Atomic unused;
    struct gl_thread *next_to_examine;
    _Atomic size_t count;
} records;

struct gl_threads gl_threads;
_Atomic uint32_t gl_attention;
__thread struct gl_local gl_local;

/* ---- The process ---- */

void gl_threads_init(void)
{
    gl_threads.pid = (int)gl_sys(SYS_getpid);
}

int gl_threads_pid(void)
{
    return gl_threads.pid;
}

bool gl_threads_in_own_process(void)
{
    return gl_sys(SYS_getpid) == gl_threads.pid;
}

void gl_threads_seal(void)
{
    gl_threads.sealed = true;
}

bool gl_threads_sealed(void)
{
    return gl_threads.sealed;
}

void gl_threads_note_nested_stacks(void)
{
    gl_threads.nested_stacks = true;
}

bool gl_threads_have_nested_stacks(void)
{
    return gl_threads.nested_stacks;
}

void gl_threads_before_clone(uint64_t flags)
{
    if ((flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK)) == CLONE_VM)
        gl_threads.shares_tls = true;
    gl_local.lent_to_vfork |= (flags & CLONE_VFORK) != 0;
}

void gl_threads_set_rseq_offset(ptrdiff_t offset)
{
    gl_threads.rseq_offset = offset;
}

uintptr_t gl_thread_rseq_area(const struct gl_thread *thread)
{
    return thread->control_block + (size_t)gl_threads.rseq_offset;
}

void gl_threads_lock(void)
{
    GL_CHECK("lock.stopped", gl_handlers_cannot_run() || gl_stops_are_deferred());
    gl_lock(&gl_threads.lock, GL_RANK_THREADS);
}

void gl_threads_unlock(void)
{
    gl_unlock(&gl_threads.lock);
}

/* ---- Records ---- */

struct gl_thread *gl_threads_first(void)
{
    return gl_threads.first;
}

size_t gl_threads_record_count(void)
{
    return records.count;
}

static void reset(struct gl_thread *thread, int tid)
{
    struct gl_cache *cache = thread->cache;
    size_t first = offsetof(struct gl_thread, state);
    memset((char *)thread + first, 0, offsetof(struct gl_thread, registers) - first);
    thread->cache = cache;
    thread->program_altstack.ss_flags = SS_DISABLE;
    thread->tid = tid;
}

static bool is_gone(int tid)
{
    return gl_sys(SYS_tgkill, gl_threads.pid, tid, 0) == -ESRCH;
}

static struct gl_thread *_Atomic *bucket_of(int tid)
{
    return &records.buckets[(unsigned)tid % BUCKETS];
}

struct gl_thread *gl_thread_find(int tid)
{
    struct gl_thread *thread = *bucket_of(tid);
    while (thread && gl_load_relaxed(&thread->tid) != tid)
        thread = thread->next_by_id;
    return thread;
}

static void add_to_bucket(struct gl_thread *thread)
{
    GL_CHECK_LOCKED(&gl_threads.lock);
    thread->next_by_id = *bucket_of(thread->tid);
    *bucket_of(thread->tid) = thread;
}

static void add_to_unused(struct gl_thread *thread)
{
    thread->start_argument = NULL;
    thread->exiting = false;
    thread->tid = 0;
    struct gl_thread *first = records.unused;
    do
        thread->next_by_id = first;
    while (!atomic_compare_exchange_weak(&records.unused, &first, thread));
}

static void forget(struct gl_thread *thread)
{
    GL_CHECK_LOCKED(&gl_threads.lock);
    struct gl_thread *_Atomic *link = bucket_of(thread->tid);
    while (*link != thread)
        link = &(*link)->next_by_id;
    *link = thread->next_by_id;
    add_to_unused(thread);
}

/* Examines the records in turn, a few in each call. An exiting thread may use its alternate stack
 * until the kernel forgets it. */
static void look_for_ended_thread(void)
{
    for (size_t left = gl_min(records.count, RECORDS_PER_SEARCH); left && !records.unused; left--) {
        struct gl_thread *thread =
            records.next_to_examine ? records.next_to_examine : gl_threads.first;
        records.next_to_examine = thread->next;
        if (thread->exiting && thread->tid > 0 && is_gone(thread->tid))
            forget(thread);
    }
}

/* A stop reads every record, so they start at different places in their pages. */
static struct gl_thread *add_record(void)
{
    size_t colour = records.count % COLOURS * CACHE_LINE;
    char *memory = gl_own_alloc(colour + GL_ALTSTACK_BYTES + sizeof(struct gl_thread));
    if (!memory)
        return NULL;
    struct gl_thread *thread = (struct gl_thread *)(memory + colour + GL_ALTSTACK_BYTES);
    thread->next = gl_threads.first;
    gl_threads.first = thread;
    records.count++;
    return thread;
}

static struct gl_thread *take_record(int tid)
{
    GL_CHECK_LOCKED(&gl_threads.lock);
    look_for_ended_thread();
    struct gl_thread *taken = records.unused;
    while (taken && !atomic_compare_exchange_weak(&records.unused, &taken, taken->next_by_id))
        continue;
    if (!taken && !(taken = add_record()))
        return NULL;
    reset(taken, tid);
    if (tid > 0)
        add_to_bucket(taken);
    return taken;
}

struct gl_thread *gl_thread_for(int tid)
{
    gl_threads_lock();
    if (!gl_threads.pid)
        gl_threads_init();
    struct gl_thread *thread = gl_thread_find(tid);
    if (!thread)
        thread = take_record(tid);
    gl_threads_unlock();
    return thread;
}

struct gl_thread *gl_thread_self(void)
{
    if (GL_LIKELY(gl_local.thread) || gl_threads.sealed)
        return gl_local.thread;
    /* A child of vfork would leave its own record in its parent's TLS, and the parent would then be
     * stopped with locks held. */
    if (gl_threads.pid && !gl_threads_in_own_process())
        return NULL;
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    struct gl_thread *thread = gl_thread_for((int)gl_sys(SYS_gettid));
    if (thread && !gl_local.thread) {
        if (thread->local) /* left by a dead thread that had the same id */
            reset(thread, thread->tid);
        thread->local = &gl_local;
        thread->control_block = gl_cpu_thread_pointer();
        gl_local.thread = thread;
    }
    gl_signal_mask(SIG_SETMASK, mask);
    return thread;
}

struct gl_thread *gl_thread_in_handler(ucontext_t *context)
{
    uintptr_t altstack = (uintptr_t)context->uc_stack.ss_sp;
    if (context->uc_stack.ss_size == GL_ALTSTACK_BYTES && gl_area_has(gl_own_area(), altstack))
        return (struct gl_thread *)(altstack + GL_ALTSTACK_BYTES);
    int tid = (int)gl_sys(SYS_gettid);
    struct gl_thread *thread = gl_thread_find(tid);
    /* A child of vfork or of a bare clone is not one of our threads. */
    if (!thread && gl_threads_in_own_process())
        thread = gl_thread_for(tid);
    if (!thread)
        return NULL;
    uintptr_t control_block = gl_cpu_thread_pointer_register();
    if (thread->control_block != control_block && (thread->local || thread->has_altstack))
        reset(thread, tid); /* as in gl_thread_self */
    thread->control_block = control_block;
    thread->has_altstack = false;
    return thread;
}

struct gl_thread *gl_thread_reserve(void *(*start)(void *), void *argument)
{
    gl_defer_stops();
    gl_threads_lock();
    struct gl_thread *thread = take_record(-1);
    if (thread) {
        thread->start = start;
        thread->start_argument = argument;
    }
    gl_threads_unlock();
    gl_allow_stops();
    return thread;
}

void gl_thread_release(struct gl_thread *reserved)
{
    if (reserved->tid < 0) /* a handler may have forked meanwhile */
        add_to_unused(reserved);
}

bool gl_thread_reap(struct gl_thread *thread)
{
    int tid = thread->tid;
    if (tid <= 0 || !is_gone(tid))
        return false;
    gl_threads_lock();
    if (thread->tid == tid)
        forget(thread);
    gl_threads_unlock();
    return true;
}

void gl_threads_after_fork(void)
{
    GL_CHECK_LOCKED(&gl_threads.lock);
    gl_threads_init();
    gl_attention = 0;
    records.unused = NULL;
    for (size_t i = 0; i < BUCKETS; i++)
        if (records.buckets[i])
            records.buckets[i] = NULL;
    GL_FOR_THREADS(thread)
    {
        if (thread != gl_local.thread) {
            /* Its fast paths take no lock, so the cache may be half written. */
            thread->cache = NULL;
            add_to_unused(thread);
            continue;
        }
        thread->tid = gl_threads.pid;
        add_to_bucket(thread);
        thread->unanswered = false;
        thread->kept_signal.si_signo = 0; /* the parent's */
    }
    gl_local.postponed &= ~GL_SIGNAL_BIT(GL_STOP_SIGNAL);
}

static void keep_register(void *context, uintptr_t at, uintptr_t address)
{
    struct gl_thread *thread = context;
    (void)at;
    if (thread->register_count < GL_REGISTER_WORDS)
        thread->registers[thread->register_count++] = address;
}

void gl_thread_capture_frame(struct gl_thread *thread, uintptr_t sp)
{
    gl_store_relaxed(&thread->sp, sp);
    thread->register_count = 0;
    uintptr_t gs_base = gl_cpu_second_thread_register();
    if (gl_is_heap_address(gs_base))
        keep_register(thread, 0, gs_base);
}

void gl_thread_capture(struct gl_thread *thread, ucontext_t *context)
{
    /* What lies beyond AVX-512's registers holds no addresses. */
    const size_t pointer_bytes = 2688;
    struct gl_range vectors = gl_context_vector_registers(context);
    vectors.end = gl_min(gl_align_down(vectors.end, 8), vectors.start + pointer_bytes);
    gl_thread_capture_frame(thread, *gl_context_sp(context));
    gl_words_plain(gl_context_general_registers(context), keep_register, thread);
    gl_words_plain(vectors, keep_register, thread);
}
