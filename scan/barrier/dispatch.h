/* dispatch.h - trapping the program's system calls while the mprotect barrier protects pages.
 *
 * The kernel answers a write into a protected page with EFAULT, and takes no fault. So each thread
 * turns on syscall user dispatch, which makes its calls raise SIGSYS. The handler opens the call's
 * buffers, pins them, and makes the call from the trampoline.
 *
 * Ownership  A thread changes only its own gl_dispatch_state. The collector reads the pins.
 * Signals    All of this is async-signal-safe.
 * Fork       A trapped fork ends the barrier first, so a child starts with dispatch off. */
#ifndef GL_DISPATCH_H
#define GL_DISPATCH_H

#include "scan/threads/barrier_hooks.h"

struct __attribute__((may_alias)) gl_dispatch_state {
    bool on;
    bool creating_thread;   /* inside our pthread_create, whose child turns dispatch on itself */
    volatile char selector; /* the kernel reads it at each call */
    uint64_t hidden_mask;   /* the GL_DISPATCH_SIGNALS that the thread pretends to block */

    /* What its call in the trampoline may write to. Under the barrier's lock. */
    size_t pin_count;
    struct gl_range pins[GL_MOST_OUTPUTS];
};

GL_INLINE struct gl_dispatch_state *gl_dispatch_state(struct gl_thread *thread)
{
    _Static_assert(sizeof(struct gl_dispatch_state) <= sizeof thread->barrier_slot, "it must fit");
    return (struct gl_dispatch_state *)thread->barrier_slot;
}

/* From now on the handler passes faults and trapped calls to the barrier. */
void gl_dispatch_install(void);

/* Whether a thread has lately found itself traced, which rules dispatch out. */
bool gl_dispatch_saw_tracer(void);

/* Round glibc's pthread_create, so that its clone does not end the barrier. */
void gl_dispatch_set_creating_thread(struct gl_thread *self, bool creating);

/* Before code that blocks every signal, and so could not survive a fault on a coroutine's stack. */
void gl_keep_stack_writable(void);

/* The same for a stack that the program is about to run on. */
void gl_keep_new_stack_writable(struct gl_range stack);

#endif
