/* stop.h - stopping the world: suspending the program's threads, and releasing them.
 *
 * The collector announces a stop, and then waits until every thread is settled, in one of two ways:
 *   suspended  A running thread gets the stop signal. Its handler (handler.c) records the registers
 *              and waits. Inside the allocator, that happens at the next safepoint (safepoint.h).
 *   asleep     A thread in a blocking call gets no signal, which could end the call early. It has
 *              recorded its registers already, and checks in when the call returns: it looks for a
 *              stop, and waits if there is one (waiters.h, trampoline.h).
 * Last, the settled threads are counted against /proc, to find those that have no record.
 *
 * Ownership  One thread at a time, the collector, stops the world.
 * Signals    Only the functions that say so may run in a handler.
 * Fork       The child forgets a stop that was under way. */
#ifndef GL_STOP_H
#define GL_STOP_H

#include "scan/threads/threads.h"

struct gl_stop {
    /* In */
    uint64_t patience_ns;
    bool wake_sleepers;     /* signal the threads that are asleep too */
    gl_address_test *moves; /* if set, wakes those whose call may use an address that passes */
    const void *moves_context;
    struct gl_thread *self; /* where a program thread collects, its registers already on record */

    /* Out */
    uint64_t start_ns, stopped_ns; /* start_ns stays 0 if no thread was disturbed */
    unsigned threads;
};

/* Returns NULL with the world stopped, or a static string that says why it is running. */
const char *gl_world_stop(struct gl_stop *stop);
void gl_world_release(void);

/* True from a successful gl_world_stop to the release, and in a clone that was made meanwhile. */
bool gl_world_is_stopped(void);

/* After a release: waits until the threads run again. Returns false if all were asleep anyway. */
bool gl_world_await_resumption(uint64_t patience_ns);

/* After a release: whether that stop suspended the thread, rather than leaving it asleep. */
bool gl_world_suspended_last(const struct gl_thread *thread);

/* During a stop or after it: false for a thread that has slept ever since the stop before. */
bool gl_world_found_stirred(const struct gl_thread *thread);

/* Suspends one thread in its handler, with its signals blocked, until gl_release_one. A waiter
 * is left alone. For one program thread at a time, which defers stops meanwhile. */
void gl_suspend_one(struct gl_thread *thread);
void gl_release_one(void);

/* In the handler of the stop signal: the other side of gl_suspend_one. */
void gl_suspend_if_singled_out(const struct gl_thread *thread);

/* In a forked child: a stop may have been under way. */
void gl_world_after_fork(void);

/* In a handler, with the thread's registers on record: waits until no stop is in force. */
void gl_world_suspend(struct gl_thread *thread, ucontext_t *context);

/* The same outside a handler, and without answering the stop. */
void gl_world_await_release(void);

/* For checks: the serial number of a stop that every thread can see, or 0. */
uint32_t gl_world_announced_stop(void);

/* For checks: false if the collector counts on this thread, the caller, to stand still. */
bool gl_world_lets_run(const struct gl_thread *thread);

/* ---- From /proc (discovery.c) ---- */

/* Gives a record to each thread that has none. Returns false if none turned up. */
bool gl_threads_discover(void);

/* Whether the thread is a zombie or a worker of the kernel's, and so will never answer. */
bool gl_thread_is_silent(const struct gl_thread *thread);

/* Notes in the record which call the thread is blocked in. */
void gl_thread_take_hint(struct gl_thread *thread);

#endif
