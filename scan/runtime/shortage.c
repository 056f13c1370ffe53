#include "scan/runtime/shortage.h"

#include "scan/barrier/cards.h"
#include "scan/barrier/dispatch.h"
#include "scan/barrier/mprotect.h"
#include "scan/runtime/collector_thread.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/safepoint.h"

#include <sys/resource.h>

/* A program that keeps asking in vain gets a second for cycles, and then a tenth of the time. */
enum { MOST_FUTILE_CYCLES = 8, REST_PER_CYCLE = 10 };
#define MOST_REST_OWED (REST_PER_CYCLE * GL_SECOND)

static bool (*shortage_observer)(void);

void gl_shortage_watch(bool (*observer)(void))
{
    shortage_observer = observer;
}

bool gl_collector_make_room(size_t bytes)
{
    static _Atomic unsigned futile_cycles; /* in a row */
    static _Atomic size_t least_bytes;     /* that those were run for */
    static _Atomic uint64_t rest_until_ns;
    struct gl_cycle *cycle = gl_scheduler_cycle();
    if (gl_collector_retired() || gl_collector_thread_is_caller())
        return false;
    if (shortage_observer && shortage_observer())
        return true;
    uint64_t start_ns = gl_now_ns();
    if (futile_cycles >= MOST_FUTILE_CYCLES && start_ns + MOST_REST_OWED < rest_until_ns &&
        bytes >= least_bytes / 2)
        return false;
    bool collected = !gl_collect_for(GL_TRIGGER_NO_MEMORY);
    bool futile = !collected || cycle->record.reclaimed_bytes < cycle->record.live_bytes / 16 + 1;
    least_bytes = futile_cycles ? gl_min(least_bytes, bytes) : bytes;
    futile_cycles = futile ? futile_cycles + 1 : 0;
    uint64_t cost_ns = REST_PER_CYCLE * (gl_now_ns() - start_ns);
    rest_until_ns =
        futile ? gl_min(gl_max(rest_until_ns, start_ns), start_ns + MOST_REST_OWED) + cost_ns : 0;
    gl_defer_stops();
    gl_heap_trim(cycle->heap);
    gl_allow_stops();
    gl_stats_delay(GL_DELAY_MEMORY, start_ns, gl_now_ns() - start_ns);
    return collected;
}

struct attempt {
    bool made;
    size_t returned_bytes;
};

/* Only between cycles (span.stable). The locks keep one from beginning. */
static void unmap_free_chunks(void *argument)
{
    struct attempt *attempt = argument;
    struct gl_heap *heap = gl_scheduler_cycle()->heap;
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
    if (!gl_scheduler_cycle()->heap || gl_collector_retired() || !gl_collector_can_wait() ||
        !gl_threads_in_own_process()) /* a child of vfork */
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
    return !gl_collector_retired() && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) &&
           gl_return_addresses();
}

bool gl_make_way_for_mapping(void)
{
    bool given = shortage_observer && !gl_collector_retired() && gl_collector_can_wait() &&
                 gl_threads_in_own_process() && shortage_observer();
    return gl_return_addresses_if_limited() || given;
}
