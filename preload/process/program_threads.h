/* program_threads.h - the program's threads and stacks, as they come and go.
 *
 * Ownership  A cache is never freed. It is flushed when its thread ends, and goes to the next
 *            thread that gets the same record (scan/threads/threads.h).
 * Locking    The heap's, with stops deferred. */
#ifndef GL_PROGRAM_THREADS_H
#define GL_PROGRAM_THREADS_H

#include "preload/host/host.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/threads.h"

/* The kernel keeps other mappings at least this far below the top of the main stack. */
#define GL_MAIN_STACK_GAP (64 * GL_MIB)

/* With stops deferred: the caller's cache, made if need be; gl_no_cache when memory runs out. */
struct gl_cache *gl_thread_cache(void);

/* Before the program runs on memory of its own choosing. */
void gl_new_stack(struct gl_range stack);

/* Where the caller's stack is known to end, or 0. */
GL_INLINE uintptr_t gl_end_of_stack(uintptr_t frame)
{
    extern uintptr_t main_stack_end __asm__("__libc_stack_end");
    const struct gl_thread *thread = gl_thread_self_if_known();
    if (thread && gl_range_has(thread->stack, frame))
        return thread->stack.end;
    return main_stack_end - frame < GL_MAIN_STACK_GAP ? main_stack_end : 0;
}

#endif
