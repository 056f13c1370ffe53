#include "scan/os/lock.h"

#include "scan/os/cpu.h"

#include <limits.h>
#include <linux/futex.h>

#define WAKE_UP_NS (200 * GL_US)
enum { SPINS = 400 }; /* about as long as a sleep and a wake-up would take */

void gl_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    struct timespec timeout = gl_timespec(timeout_ns);
    gl_sys(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
           timeout_ns == GL_FOREVER ? NULL : &timeout);
}

void gl_futex_wake(_Atomic uint32_t *word, int count)
{
    gl_sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

void gl_futex_wake_all(_Atomic uint32_t *word)
{
    gl_futex_wake(word, INT_MAX);
}

void gl_spin_then_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    for (int spin = 0; spin < SPINS; spin++) {
        if (gl_load_relaxed(word) != expected)
            return;
        gl_cpu_relax();
    }
    gl_futex_wait(word, expected, timeout_ns);
}

void gl_lock_contended(struct gl_lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        if (gl_load_relaxed(&lock->state) == 0 && gl_lock_if_free(lock))
            return;
        gl_cpu_relax();
    }
    while (atomic_exchange(&lock->state, 2) != 0)
        gl_futex_wait(&lock->state, 2, GL_FOREVER);
}

void gl_unlock_fairly(struct gl_lock *lock)
{
    if (GL_CHECKING)
        gl_lock_order_remove(lock);
    if (atomic_exchange(&lock->state, 0) != 2 ||
        gl_sys(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1) <= 0)
        return;
    uint64_t deadline_ns = gl_clock_ns(CLOCK_MONOTONIC) + WAKE_UP_NS;
    while (gl_load_relaxed(&lock->state) == 0 && gl_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        gl_cpu_relax();
}
