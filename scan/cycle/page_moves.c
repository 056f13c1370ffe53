/* page_moves.c - the pauses in which parking moves pages to and from the store. */
#include "scan/cycle/pacing.h"
#include "scan/cycle/pauses.h"
#include "scan/pacer/throttle.h"

#define LONGEST_REST (10 * GL_MS)

static bool stop(void *context)
{
    struct gl_cycle *cycle = context;
    if (cycle->program_thread)
        return true;
    return !gl_cycle_stop(cycle, GL_PAUSE_PARK);
}

static void release(void *context)
{
    struct gl_cycle *cycle = context;
    GL_CHECK("park.exact", gl_world_is_stopped());
    if (!cycle->program_thread)
        gl_cycle_release(cycle);
}

/* Pauses back to back would be one long one. A thread in an allocation stall prefers that. */
static bool go_on(void *context)
{
    struct gl_cycle *cycle = context;
    if (cycle->program_thread)
        return true;
    if (gl_throttle_in_cycle())
        gl_cycle_pace_eviction(cycle);
    uint64_t since_ns = gl_now_ns() - (cycle->pause.start_ns + cycle->pause.total_ns);
    if (!gl_throttle_stalled_threads() && since_ns < cycle->pause.total_ns)
        gl_sleep_ns(gl_min(cycle->pause.total_ns - since_ns, LONGEST_REST));
    return !cycle->interrupted;
}

struct gl_pauser gl_cycle_pauser(struct gl_cycle *cycle)
{
    return (struct gl_pauser){stop, release, go_on, cycle};
}

void gl_cycle_move_pages(struct gl_cycle *cycle, void (*work)(struct gl_parking *parking))
{
    cycle->parking.tracks_writes = cycle->barrier == &gl_uffd_barrier;
    if (!cycle->program_thread) {
        work(&cycle->parking);
        return;
    }
    /* A program thread has only the program's descriptors, so all of it is one pause. */
    if (gl_cycle_stop_all(cycle, GL_PAUSE_PARK))
        return;
    work(&cycle->parking);
    gl_store_close(&cycle->parking.store);
    gl_cycle_release(cycle);
}

/* Descriptors are stable only while the heap thinks that a cycle runs (span.stable). */
void gl_cycle_move_pages_when_idle(struct gl_cycle *cycle, void (*work)(struct gl_parking *parking))
{
    gl_heap_set_phase(cycle->heap, GL_HEAP_SWEEPING);
    gl_cycle_move_pages(cycle, work);
    gl_heap_set_phase(cycle->heap, GL_HEAP_IDLE);
}
