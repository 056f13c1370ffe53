#include "preload/process/program_threads.h"

#include "preload/linker/glibc.h"
#include "preload/linker/next.h"
#include "preload/process/start.h"
#include "preload/resources/ended_threads.h"
#include "scan/barrier/dispatch.h"
#include "scan/heap/parked.h"
#include "scan/runtime/shortage.h"
#include "scan/threads/handler.h"
#include "scan/threads/safepoint.h"

#include <errno.h>
#include <pthread.h>

/* glibc drops the pages of a dead thread's stack, except for this much at the top. */
#define KEPT_STACK (16 * GL_KIB)
#define LARGEST_MAIN_STACK (1024 * GL_MIB)

GL_NEXT(pthread_create);
GL_NEXT(pthread_key_create);
GL_NEXT(pthread_setspecific);
GL_NEXT(pthread_getattr_np);
GL_NEXT(pthread_attr_getstack);
GL_NEXT(pthread_attr_getguardsize);
GL_NEXT(pthread_attr_getdetachstate);

GL_NOINLINE static void scrub_stack(void)
{
    char below[KEPT_STACK];
    memset(below, 0, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

static void thread_ends(void *unused)
{
    struct gl_thread *thread = gl_thread_self_if_known();
    (void)unused;
    if (thread)
        gl_thread_ending(pthread_self(), thread->stack);
    gl_defer_stops();
    if (gl_local_cache != &gl_no_cache)
        gl_cache_flush(&gl_heap, gl_local_cache);
    gl_allow_stops();
    if (!thread)
        return;
    thread->exiting = true;
    /* glibc keeps the stack for the next thread, and its old pointers would keep garbage. */
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (gl_range_has(thread->stack, sp) && sp - thread->stack.start > 2 * KEPT_STACK)
        scrub_stack();
}

static void watch_thread_end(void)
{
    static pthread_key_t key;
    static _Atomic enum { ABSENT, COMING, READY } state;
    if (state == ABSENT && gl_next_find(&gl_next_pthread_key_create) &&
        atomic_exchange(&state, COMING) == ABSENT &&
        gl_next(pthread_key_create)(&key, thread_ends) == 0)
        state = READY;
    if (state == READY)
        gl_next(pthread_setspecific)(key, &key);
}

struct gl_cache *gl_thread_cache(void)
{
    static _Atomic unsigned created;
    GL_CHECK("lock.stopped", gl_stops_are_deferred());
    if (GL_LIKELY(gl_local_cache != &gl_no_cache))
        return gl_local_cache;
    struct gl_thread *thread = gl_thread_self_if_known();
    struct gl_cache *cache =
        thread && thread->cache ? thread->cache : gl_cache_create(&gl_heap, created++);
    if (!cache)
        return &gl_no_cache;
    if (thread)
        thread->cache = cache;
    gl_local_cache = cache;
    watch_thread_end();
    return cache;
}

static bool is_inside_a_stack(uintptr_t address)
{
    extern uintptr_t main_stack_end __asm__("__libc_stack_end");
    GL_FOR_THREADS(thread)
    {
        if (gl_range_has(thread->stack, address))
            return true;
    }
    /* The caller's own bounds are unknown if we did not see it created. */
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    return address >= sp && address < main_stack_end &&
           main_stack_end - address < LARGEST_MAIN_STACK;
}

void gl_new_stack(struct gl_range stack)
{
    if (stack.start >= stack.end || gl_threads_sealed())
        return;
    if (!gl_chunks_entry(&gl_heap.chunks, stack.start)) {
        if (!gl_threads_have_nested_stacks() && is_inside_a_stack(stack.start))
            gl_threads_note_nested_stacks();
        return;
    }
    /* No page is armed before the next stop. A dormant span would miss the flag. */
    if (gl_defer_stops() && gl_heap.parked_bytes)
        gl_parked_advise(&gl_heap, stack);
    gl_keep_new_stack_writable(stack);
    gl_heap_flag(&gl_heap, stack, GL_SPAN_STACK);
    gl_allow_stops();
}

/* Returns whether the thread is joinable, which the same call tells. */
static bool learn_stack(struct gl_thread *thread)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0, guard_bytes = 0;
    if (gl_next(pthread_getattr_np)(pthread_self(), &attributes) != 0)
        return false;
    int state = PTHREAD_CREATE_DETACHED;
    gl_next(pthread_attr_getdetachstate)(&attributes, &state);
    gl_next(pthread_attr_getstack)(&attributes, &start, &size);
    gl_next(pthread_attr_getguardsize)(&attributes, &guard_bytes);
    pthread_attr_destroy(&attributes);
    gl_defer_stops();
    thread->stack = (struct gl_range){(uintptr_t)start, (uintptr_t)start + size};
    thread->guard_bytes = guard_bytes;
    gl_allow_stops();
    return state == PTHREAD_CREATE_JOINABLE;
}

/* Before glibc 2.32 a thread has its mask from the kernel, which does not know of the signals that
 * its creator only pretends to block. */
static uint64_t mask_to_hand_down(void)
{
    sigset_t blocked;
    if (gl_glibc_since(32) || sigprocmask(SIG_BLOCK, NULL, &blocked) != 0)
        return 0;
    return blocked.__val[0] & GL_DISPATCH_SIGNALS;
}

/* `carrier` is a reserved record, which keeps the start argument reachable until now. */
static void *enter_thread(void *argument)
{
    struct gl_thread *carrier = argument, *self = gl_thread_self();
    if (self && !gl_threads_sealed()) {
        gl_handler_prepare_thread(self);
        gl_thread_created(carrier, pthread_self());
        if (!learn_stack(self))
            gl_thread_released(pthread_self());
        watch_thread_end();
    }
    if (carrier->start_blocked)
        sigprocmask(SIG_BLOCK, &(sigset_t){.__val[0] = carrier->start_blocked}, NULL);
    void *(*start)(void *) = carrier->start;
    argument = carrier->start_argument;
    gl_thread_release(carrier);
    errno = 0;
    return start(argument);
}

GL_EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                             void *(*start)(void *), void *argument)
{
    gl_ensure_started();
    gl_retire_if_filtered();
    struct gl_thread *self = gl_threads_sealed() ? NULL : gl_thread_self();
    struct gl_thread *carrier = self ? gl_thread_reserve(start, argument) : NULL;
    if (!carrier)
        return gl_next(pthread_create)(handle, attributes, start, argument);
    /* A thread with a tiny stack needs our alternate one before its first stop, and that one is
     * only for our handler. */
    if (!gl_actions_taken_over())
        gl_actions_take_over(0, 0);
    gl_keep_stack_writable();
    gl_handler_expect_threads(self);
    carrier->start_blocked = mask_to_hand_down();
    gl_thread_creating(carrier);
    void *stack = NULL;
    size_t size = 0;
    if (attributes && gl_next(pthread_attr_getstack)(attributes, &stack, &size) == 0 &&
        (uintptr_t)stack + size)
        gl_new_stack((struct gl_range){(uintptr_t)stack, (uintptr_t)stack + size});

    int error, retries = 1; /* there may be no room for its stack */
    do {
        gl_dispatch_set_creating_thread(self, true);
        error = gl_next(pthread_create)(handle, attributes, enter_thread, carrier);
        gl_dispatch_set_creating_thread(self, false);
    } while (error == EAGAIN && retries-- && gl_make_way_for_mapping());
    if (error)
        gl_thread_release(carrier);
    static _Atomic bool adopted; /* glibc's first call installs a handler for the stop signal */
    if (!adopted && !atomic_exchange(&adopted, true))
        gl_actions_adopt(GL_SIGNAL_BIT(GL_STOP_SIGNAL));
    return error;
}
