/* lock.h - a futex lock and futex waits. A zeroed lock is unlocked.
 *
 * A program thread takes a lock only between gl_defer_stops and gl_allow_stops, so a stopped
 * thread never holds one. */
#ifndef GL_LOCK_H
#define GL_LOCK_H

#include "scan/os/sys.h"

#include <stdatomic.h>

#define GL_FOREVER UINT64_MAX

struct gl_lock {
    _Atomic uint32_t state; /* 0 free, 1 held, 2 held with sleepers */
};

/* Sleeps while *word == expected. May return early. */
void gl_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void gl_futex_wake(_Atomic uint32_t *word, int count);
void gl_futex_wake_all(_Atomic uint32_t *word);

/* Like gl_futex_wait, after polling for some microseconds: a wake-up costs more than that. */
void gl_spin_then_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);

void gl_lock_contended(struct gl_lock *lock);

static inline bool gl_try_lock(struct gl_lock *lock)
{
    uint32_t unlocked = 0;
    return atomic_compare_exchange_strong(&lock->state, &unlocked, 1);
}

static inline void gl_lock(struct gl_lock *lock)
{
    if (GL_UNLIKELY(!gl_try_lock(lock)))
        gl_lock_contended(lock);
}

static inline void gl_unlock(struct gl_lock *lock)
{
    if (GL_UNLIKELY(atomic_exchange(&lock->state, 0) == 2))
        gl_futex_wake(&lock->state, 1);
}

/* For a thread that will want the lock again at once: gives a sleeper time to take it. */
void gl_unlock_fairly(struct gl_lock *lock);

/* Relaxed access, for counters and for flags whose order does not matter. */
#define gl_peek(object) atomic_load_explicit(object, memory_order_relaxed)
#define gl_poke(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

#endif
