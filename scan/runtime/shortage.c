#include "scan/runtime/shortage.h"

#include "scan/barrier/cards.h"
#include "scan/barrier/mprotect.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/altstack.h"
#include "scan/threads/safepoint.h"

#include <sys/resource.h>

struct attempt {
    bool made;
    size_t returned_bytes;
};

/* Only between cycles (span.stable). The locks keep one from beginning. */
static void unmap_free_chunks(void *argument)
{
    struct attempt *attempt = argument;
    struct gl_heap *heap = gl_duty.cycle.heap;
    gl_defer_stops();
    gl_heap_trim(heap);
    gl_heap_lock_all(heap);
    attempt->made = heap->phase == GL_HEAP_IDLE;
    if (attempt->made && gl_cards_any_armed()) { /* a card must not outlive its page */
        gl_keep_stack_writable();
        uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
        gl_mprotect_lapse();
        gl_signal_mask(SIG_SETMASK, mask);
    }
    if (attempt->made)
        attempt->returned_bytes = gl_chunks_unmap(&heap->chunks);
    gl_heap_unlock_all(heap);
    gl_allow_stops();
}

bool gl_return_addresses(void)
{
    struct attempt attempt = {0};
    if (!gl_duty.cycle.heap || gl_duty.retired || !gl_collector_can_wait() ||
        gl_sys(SYS_getpid) != gl_threads.pid) /* a child of vfork */
        return false;
    unmap_free_chunks(&attempt);
    if (!attempt.made)
        gl_between_cycles(unmap_free_chunks, &attempt);
    return attempt.returned_bytes != 0;
}

static bool is_limited(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    gl_sys(SYS_getrlimit, resource, &limit);
    return limit.rlim_cur != RLIM_INFINITY;
}

bool gl_return_addresses_if_limited(void)
{
    return !gl_duty.retired && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) &&
           gl_return_addresses();
}
