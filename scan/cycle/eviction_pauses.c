/* eviction_pauses.c - the pauses in which parking moves pages to and from the store. */
#include "scan/cycle/cycle.h"

#include "scan/pacer/throttle.h"

#define LONGEST_REST (10 * GL_MS)

static bool stop(void *context)
{
    struct gl_cycle *cycle = context;
    if (cycle->self)
        return true;
    cycle->stop = (struct gl_stop){0};
    return !gl_cycle_stop(cycle, GL_PAUSE_PARK);
}

static void release(void *context)
{
    struct gl_cycle *cycle = context;
    if (!cycle->self)
        gl_cycle_release(cycle);
}

/* Above the goal, the program may refill only half of what was evicted. With all of it, one that
 * leaks faster than the disk writes would start each cycle higher than the last. */
static void pace(struct gl_cycle *cycle)
{
    size_t departing = cycle->parking.departing_bytes;
    size_t gone = cycle->parking.evicted_bytes + departing;
    size_t allowance =
        gl_max(cycle->pacer.goal, gl_excess(cycle->record.heap_peak_bytes, gone / 2));
    if (allowance != GL_OFF) /* departing spans no longer count as used, but still take memory */
        allowance = gl_excess(allowance, departing);
    gl_throttle_set(cycle->heap, allowance, allowance);
}

/* Pauses back to back would be one long one. A thread that waits for memory prefers that. */
static bool go_on(void *context)
{
    struct gl_cycle *cycle = context;
    if (cycle->self)
        return true;
    if (gl_throttle.cycling)
        pace(cycle);
    uint64_t since_ns = gl_now_ns() - (cycle->pause.start_ns + cycle->pause.total_ns);
    if (!gl_throttle.waiters && since_ns < cycle->pause.total_ns)
        gl_sleep_ns(gl_min(cycle->pause.total_ns - since_ns, LONGEST_REST));
    return !cycle->interrupted;
}

void gl_cycle_init_parking(struct gl_cycle *cycle, const char *directory)
{
    gl_parking_init(&cycle->parking, cycle->heap, cycle->options, directory);
    cycle->parking.pauser = (struct gl_pauser){stop, release, go_on, cycle};
}

void gl_cycle_move_pages(struct gl_cycle *cycle, void (*work)(struct gl_parking *parking))
{
    cycle->parking.tracks_writes = cycle->barrier == &gl_uffd_barrier;
    if (!cycle->self) {
        work(&cycle->parking);
        return;
    }
    /* A program thread has only the program's descriptors, so all of it is one pause. */
    cycle->stop = (struct gl_stop){.wake_sleepers = true};
    if (gl_cycle_stop(cycle, GL_PAUSE_PARK))
        return;
    work(&cycle->parking);
    gl_store_close(&cycle->parking.store);
    gl_cycle_release(cycle);
}
