/* lock.h - a futex lock and futex waits. A zeroed lock is unlocked.
 *
 * Invariants
 *   lock.order    A thread waits only for a lock that ranks after all that it holds.
 *   lock.stopped  A suspended thread holds no lock that a pause needs: a program thread takes those
 *                 only while it defers stops, or with every signal blocked.
 *   lock.held     A function that says "under the lock" is called with it. */
#ifndef GL_LOCK_H
#define GL_LOCK_H

#include "scan/os/check.h"

#include <stdatomic.h>

#define GL_FOREVER UINT64_MAX

struct gl_lock {
    _Atomic uint32_t state; /* 0 free, 1 held, 2 held with sleepers */
};

/* Every lock of the library, in the order in which they may be taken. */
enum gl_lock_rank {
    GL_RANK_COLLECTOR,  /* starting and stopping the collector's thread */
    GL_RANK_PRIVILEGES, /* what the service threads are to copy */
    GL_RANK_CLONE,      /* the life of a clone */
    GL_FIRST_UNSTOPPABLE_RANK = GL_RANK_CLONE,
    GL_RANK_REBINDING, /* patching libc's symbols */
    GL_RANK_STACKS,    /* allocation stacks and profiles */
    GL_RANK_USES,      /* the uses of parked blocks, for reports */
    GL_RANK_HELD,      /* the ledger of kernel-held pointers */
    GL_RANK_PARKED,
    GL_RANK_SHARD, /* several go by address */
    GL_RANK_CHUNKS,
    GL_RANK_THREADS,
    GL_RANK_MARKING, /* the packets of work */
    GL_RANK_PROXY,   /* the proxy's one task */
    GL_RANK_OWN,     /* the collector's own memory */
    /* Signal handlers take these, whatever the code that they interrupt holds. */
    GL_RANK_MPROTECT,
    GL_RANK_SIGACTIONS,
};

/* For the checks (lock_order.c). */
bool gl_may_lock(const struct gl_lock *lock, enum gl_lock_rank rank);
bool gl_may_be_suspended(void);
void gl_lock_order_add(const struct gl_lock *lock, enum gl_lock_rank rank);
void gl_lock_order_remove(const struct gl_lock *lock);
void gl_lock_order_ignore(void);

/* By whom is not checked: a forked child and a clone go on under locks that their parent took. */
#define GL_CHECK_LOCKED(lock) GL_CHECK("lock.held", (lock)->state != 0)

/* Sleeps while *word == expected. May return early. */
void gl_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void gl_futex_wake(_Atomic uint32_t *word, int count);
void gl_futex_wake_all(_Atomic uint32_t *word);

/* Like gl_futex_wait, after polling for some microseconds: a wake-up costs more than that. */
void gl_spin_then_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);

void gl_lock_contended(struct gl_lock *lock);

GL_INLINE bool gl_lock_if_free(struct gl_lock *lock)
{
    uint32_t unlocked = 0;
    return atomic_compare_exchange_strong(&lock->state, &unlocked, 1);
}

static inline bool gl_try_lock(struct gl_lock *lock, enum gl_lock_rank rank)
{
    bool locked = gl_lock_if_free(lock);
    if (GL_CHECKING && locked)
        gl_lock_order_add(lock, rank);
    return locked;
}

static inline void gl_lock(struct gl_lock *lock, enum gl_lock_rank rank)
{
    GL_CHECK("lock.order", gl_may_lock(lock, rank));
    if (GL_UNLIKELY(!gl_lock_if_free(lock)))
        gl_lock_contended(lock);
    if (GL_CHECKING)
        gl_lock_order_add(lock, rank);
}

static inline void gl_unlock(struct gl_lock *lock)
{
    if (GL_CHECKING)
        gl_lock_order_remove(lock);
    if (GL_UNLIKELY(atomic_exchange(&lock->state, 0) == 2))
        gl_futex_wake(&lock->state, 1);
}

/* For a thread that will want the lock again at once: gives a sleeper time to take it. */
void gl_unlock_fairly(struct gl_lock *lock);

/* Relaxed access, for counters and for flags whose order does not matter. */
#define gl_load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define gl_store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

#endif
