/* lock_order.c - the debug build's record of who holds which lock.
 *
 * It goes by thread id, since service threads have no TLS and raw clones may share theirs. What a
 * forked child inherits here therefore belongs to none of its threads. */
#include "scan/os/lock.h"

static struct holding {
    _Atomic int tid; /* 0 when unused */
    const struct gl_lock *_Atomic lock;
    _Atomic enum gl_lock_rank rank;
} holdings[256];

static _Atomic size_t used;
static _Atomic bool ignored;

/* Negative where a seccomp filter forbids asking, or after a failure. */
static int caller(void)
{
    return ignored ? -1 : (int)gl_sys(SYS_gettid);
}

/* Locks of one rank go by address. */
static bool holds_any_from(enum gl_lock_rank rank, const struct gl_lock *lock)
{
    int tid = caller();
    for (size_t i = 0; tid > 0 && i < used; i++) {
        const struct holding *holding = &holdings[i];
        if (holding->tid == tid &&
            (holding->rank > rank ||
             (holding->rank == rank && (uintptr_t)holding->lock >= (uintptr_t)lock)))
            return true;
    }
    return false;
}

bool gl_may_lock(const struct gl_lock *lock, enum gl_lock_rank rank)
{
    return !holds_any_from(rank, lock);
}

bool gl_may_be_suspended(void)
{
    return !holds_any_from(GL_FIRST_UNSTOPPABLE_RANK, NULL);
}

void gl_lock_order_add(const struct gl_lock *lock, enum gl_lock_rank rank)
{
    int tid = caller();
    for (size_t i = 0; tid > 0 && i < GL_COUNT(holdings); i++) {
        int unused = 0;
        if (!atomic_compare_exchange_strong(&holdings[i].tid, &unused, -1))
            continue;
        for (size_t seen = used; seen <= i;)
            atomic_compare_exchange_weak(&used, &seen, i + 1);
        holdings[i].lock = lock;
        holdings[i].rank = rank;
        holdings[i].tid = tid; /* last, since a handler of this thread may look */
        return;
    }
}

void gl_lock_order_remove(const struct gl_lock *lock)
{
    for (size_t i = 0; i < used; i++) {
        if (holdings[i].lock == lock) {
            holdings[i].tid = -1;
            holdings[i].lock = NULL;
            holdings[i].tid = 0;
        }
    }
}

void gl_lock_order_ignore(void)
{
    ignored = true;
}
