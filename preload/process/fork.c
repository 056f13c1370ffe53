#include "preload/process/fork.h"

#include "preload/host/lineage.h"
#include "preload/host/names.h"
#include "preload/linker/glibc.h"
#include "preload/linker/next.h"
#include "preload/linker/rebinding.h"
#include "preload/process/exit.h"
#include "preload/process/start.h"
#include "preload/reporting/baselines.h"
#include "preload/reporting/census.h"
#include "preload/reporting/control_socket.h"
#include "preload/reporting/history.h"
#include "preload/reporting/saver.h"
#include "preload/resources/ended_threads.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/stack_table.h"
#include "scan/held/held.h"
#include "scan/os/own.h"
#include "scan/os/program_flags.h"
#include "scan/runtime/collector.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/sigactions.h"
#include "scan/threads/threads.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* glibc's, which it exports without declaring them. */
int register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                    void *module) __asm__("__register_atfork");
void lock_streams(void) __asm__("_IO_list_lock");
void unlock_streams(void) __asm__("_IO_list_unlock");
void reset_streams_lock(void) __asm__("_IO_list_resetlock");

GL_NEXT(__register_atfork);

bool gl_before_fork(void)
{
    gl_ensure_started();
    /* If already inside, this is a signal handler, and what it interrupted may hold a lock. */
    if (!gl_defer_stops())
        return false;
    gl_rebinding_lock();
    gl_stacks_lock();
    gl_history_lock();
    gl_held_lock();
    gl_heap_lock_all(&gl_heap);
    gl_threads_lock();
    gl_own_lock();
    return true;
}

static void unlock_heap(void)
{
    gl_own_unlock();
    gl_threads_unlock();
    gl_heap_unlock_all(&gl_heap);
}

/* Those that rank before GL_RANK_HELD. */
static void unlock_outer_locks(void)
{
    gl_history_unlock();
    gl_stacks_unlock();
    gl_rebinding_unlock();
}

static void restart_reporting(void)
{
    gl_lineage_after_fork();
    gl_sampler_after_fork();
    gl_ended_threads_after_fork();
    gl_history_after_fork();
    gl_baselines_after_fork();
    gl_control_after_fork();
    gl_saver_after_fork();
}

void gl_after_fork(bool locked, bool in_child)
{
    GL_CHECK("lock.stopped", gl_stops_are_deferred());
    if (locked && in_child) {
        *gl_started = true;
        gl_actions_after_fork();
        gl_threads_after_fork();
    }
    if (locked)
        unlock_heap();
    if (locked && in_child && !gl_collector_retired()) {
        gl_collector_after_fork();
        gl_stats_start(&gl_options);
        gl_name_log();
    }
    if (locked) {
        gl_held_unlock(in_child);
        if (in_child)
            restart_reporting();
        unlock_outer_locks();
    }
    gl_allow_stops();
    if (locked)
        gl_census_fork(in_child);
}

/* A program that allocates after a bare fork had one thread, or it would hang under glibc too. So a
 * lock can only have been held by the collector's threads, which the child does not have. */
void gl_adopt_bare_fork(void)
{
    *gl_started = true;
    unlock_heap();
    gl_held_after_bare_fork();
    unlock_outer_locks();
    gl_after_fork(gl_before_fork(), true);
}

/* ---- fork ---- */

static __thread bool fork_locked, detaching;

/* fork locks the list of streams after the handlers have run. Another thread may be allocating
 * under that lock, so we take it before ours. */
static void prepare(void)
{
    lock_streams();
    fork_locked = gl_before_fork();
}

static void resume_parent(void)
{
    gl_after_fork(fork_locked, false);
    unlock_streams();
    if (detaching)
        gl_before_exit(0);
}

static void resume_child(void)
{
    gl_after_fork(fork_locked, true);
    reset_streams_lock();
    if (fork_locked && (gl_options.control || gl_options.save[0]))
        gl_collector_start();
}

static int register_next(void (*before)(void), void (*parent)(void), void (*child)(void),
                         void *module)
{
    return ((__typeof__(&register_atfork))gl_next_address(&gl_next___register_atfork))(
        before, parent, child, module);
}

void gl_watch_forks(void)
{
    static _Atomic bool watching;
    if (!atomic_exchange(&watching, true))
        register_next(prepare, resume_parent, resume_child, NULL);
}

/* Other handlers may allocate, so ours have to be the innermost. */
GL_EXPORT int register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                              void *module)
{
    gl_watch_forks();
    return register_next(before, parent, child, module);
}

GL_NEXT(daemon);

/* The parent ends inside libc, right after the fork, where no wrapper sees it. */
GL_EXPORT int daemon(int keeps_directory, int keeps_descriptors)
{
    detaching = gl_options.dump[0] || gl_options.stats[0] || gl_options.events[0];
    int pid = gl_threads_pid(), result = gl_next(daemon)(keeps_directory, keeps_descriptors);
    if (detaching && pid == gl_threads_pid()) /* the fork failed */
        gl_cancel_exit();
    detaching = false;
    return result;
}

GL_NEXT(popen);

/* popen allocates under a lock that fork takes after the handlers, from glibc 2.41 on and in
 * backports. The list's lock keeps the two apart. Before 2.29, popen runs the handlers itself. */
GL_EXPORT FILE *popen(const char *command, const char *mode)
{
    if (!gl_glibc_since(29))
        return gl_next(popen)(command, mode);
    lock_streams();
    FILE *stream = gl_next(popen)(command, mode); /* no cancellation point */
    unlock_streams();
    return stream;
}

/* ---- Forks without handlers ---- */

GL_NEXT(_Fork);

GL_EXPORT pid_t _Fork(void)
{
    bool locked = gl_before_fork();
    pid_t pid = gl_next(_Fork)();
    gl_after_fork(locked, pid == 0);
    return pid;
}

struct cloning {
    int (*function)(void *);
    void *argument;
    bool locked;
};

static int enter_clone(void *argument)
{
    struct cloning *cloning = argument;
    gl_after_fork(cloning->locked, true);
    /* It runs on another stack, and may still use its parent's frames. */
    gl_threads_note_nested_stacks();
    return cloning->function(cloning->argument);
}

void gl_before_clone(uint64_t flags)
{
    if ((flags & (CLONE_VM | CLONE_THREAD | CLONE_VFORK)) == CLONE_VM)
        gl_unseen_writer = "the program shares its memory with another process";
    gl_threads_before_clone(flags);
}

GL_NEXT(clone);

GL_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    void *parent_tid = va_arg(rest, void *), *tls = va_arg(rest, void *);
    void *child_tid = va_arg(rest, void *);
    va_end(rest);
    gl_before_clone((unsigned)flags);
    if (flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK) || !function) {
        if (!(flags & CLONE_VFORK))
            gl_threads_note_nested_stacks();
        return gl_next(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
    }
    struct cloning cloning = {function, argument, gl_before_fork()};
    int pid = gl_next(clone)(enter_clone, stack, flags, &cloning, parent_tid, tls, child_tid);
    gl_after_fork(cloning.locked, false);
    return pid;
}

bool gl_in_vfork_child(void)
{
    gl_ensure_started();
    return !gl_collector_retired() && !gl_threads_in_own_process();
}
