/* barrier_hooks.h - all that scan/threads knows of a barrier that works in the program's threads.
 *
 * The mprotect barrier takes write faults, and traps system calls by syscall user dispatch. Both
 * arrive in this module's handler, which passes them on through these hooks. Until hooks are
 * installed, each gl_hook_* function does nothing.
 *
 * Ownership  The barrier keeps its per-thread state in gl_thread.barrier_slot.
 * Signals    Hooks run in the handler or with every signal blocked, except for the two queries.
 * Fork       The hooks stay installed in the child, with dispatch off. */
#ifndef GL_BARRIER_HOOKS_H
#define GL_BARRIER_HOOKS_H

#include "scan/threads/threads.h"

/* The barrier needs these, so a thread whose calls are dispatched only pretends to block them. */
#define GL_DISPATCH_SIGNALS (GL_SIGNAL_BIT(SIGSEGV) | GL_SIGNAL_BIT(SIGSYS))

struct gl_barrier_hooks {
    /* Queries: whether the thread's calls are trapped, and which signals it pretends to block. */
    bool (*is_dispatched)(struct gl_thread *thread);
    uint64_t (*hidden_signals)(struct gl_thread *thread);

    /* Turns dispatch on or off for the calling thread, as gl_dispatch_is_wanted says. Takes the
     * signal mask as the program knows it, and returns the one for the kernel. */
    uint64_t (*update_thread)(struct gl_thread *thread, uint64_t program_mask);

    /* Returns whether the signal was the barrier's own fault, so that the write can be retried. */
    bool (*on_fault)(const siginfo_t *info, ucontext_t *context);
    void (*on_trapped_call)(struct gl_thread *thread, ucontext_t *context);
    /* Someone has sent a signal that the thread only pretends to block. */
    void (*on_hidden_signal)(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context);

    /* The kernel is about to write to the call's buffers, or a handler to this stack. */
    void (*before_call)(struct gl_thread *thread, const struct gl_request *request);
    void (*uses_as_stack)(struct gl_range range);
};

/* ---- For the barrier ---- */

/* For good. A thread that is already asleep in the trampoline has not been through before_call, so
 * the next stop has to wake it. */
void gl_barrier_hooks_install(const struct gl_barrier_hooks *hooks);
bool gl_barrier_hooks_installed(void);

/* Each thread follows at its next update_thread, which a stop of the world brings about. */
void gl_dispatch_set_wanted(bool wanted);
bool gl_dispatch_is_wanted(void);

/* ---- For scan/threads ---- */

bool gl_hook_is_dispatched(struct gl_thread *thread);
uint64_t gl_hook_hidden_signals(struct gl_thread *thread);
uint64_t gl_hook_update_thread(struct gl_thread *thread, uint64_t program_mask);
bool gl_hook_on_fault(const siginfo_t *info, ucontext_t *context);
void gl_hook_on_trapped_call(struct gl_thread *thread, ucontext_t *context);
void gl_hook_on_hidden_signal(struct gl_thread *thread, const siginfo_t *info, ucontext_t *context);
void gl_hook_before_call(struct gl_thread *thread, const struct gl_request *request);
void gl_hook_uses_as_stack(struct gl_range range);

/* update_thread, for the mask that a handler will return to. */
void gl_hook_update_context(struct gl_thread *thread, ucontext_t *context);

#endif
