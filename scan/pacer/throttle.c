#include "scan/pacer/throttle.h"

#include "scan/os/service.h"
#include "scan/stats/stats.h"

/* A thread waits one slice for this much, so that large blocks cannot outrun the collector. */
#define SLICE_BYTES (64 * GL_KIB)
/* It waits as long again for each such share of the ceiling that the heap is beyond it. */
enum { OVERSHOOT_STEPS = 64, MOST_SLICES = 1024, SLOPE_STEPS = 64 };

struct gl_throttle gl_throttle;

static void wake_waiters(void)
{
    gl_throttle.changes++;
    if (gl_throttle.waiters)
        gl_futex_wake_all(&gl_throttle.changes);
}

void gl_throttle_watch(struct gl_slope slope)
{
    gl_throttle.floor = 0;
    gl_throttle.threshold_at_floor = slope.trigger_at_floor;
    gl_throttle.threshold_at_zero = slope.trigger_at_zero;
    gl_throttle.trough = slope.floor;
    gl_throttle.floor = slope.floor;  /* last, since a trough below it counts as a fall */
    gl_throttle_fall_to(slope.floor); /* for a thread that lowered the trough in between */
}

static size_t threshold_after_fall(void)
{
    size_t floor = gl_throttle.floor, trough = gl_throttle.trough;
    if (trough >= floor)
        return GL_OFF;
    size_t least = gl_throttle.threshold_at_zero;
    size_t step = gl_excess(gl_throttle.threshold_at_floor, least) / SLOPE_STEPS;
    return least + step * (trough / (floor / SLOPE_STEPS + 1) + 1);
}

static void lower(_Atomic size_t *bytes, size_t most)
{
    for (size_t seen = *bytes; seen > most && !atomic_compare_exchange_weak(bytes, &seen, most);)
        continue;
}

void gl_throttle_fall_to(size_t used_bytes)
{
    lower(&gl_throttle.trough, used_bytes);
    size_t threshold = threshold_after_fall();
    lower(&gl_throttle.threshold, threshold);
    /* A cycle may have long to go, so its waits stay short. */
    if (!gl_throttle.cycling && threshold != GL_OFF)
        lower(&gl_throttle.ceiling, threshold + threshold / 8);
}

void gl_throttle_report_fall(struct gl_pacer *pacer)
{
    size_t trough = gl_throttle.trough;
    if (trough < gl_throttle.floor)
        gl_pacer_shrink(pacer, trough);
}

void gl_throttle_switch_off(void)
{
    gl_throttle_watch((struct gl_slope){0});
    gl_throttle.threshold = GL_OFF;
}

void gl_throttle_begin_cycle(size_t threshold, bool lenient)
{
    gl_throttle.since_ns = gl_now_ns();
    gl_throttle.waited_ns = 0;
    gl_throttle.lenient = lenient;
    gl_throttle.ceiling = threshold;
    gl_throttle.threshold = threshold;
    gl_throttle.cycling = true;
}

/* Waking a thread costs the marker time, so it waits until that is worth it. */
void gl_throttle_set(const struct gl_heap *heap, size_t threshold, size_t ceiling)
{
    threshold = gl_min(threshold, threshold_after_fall());
    gl_poke(&gl_throttle.ceiling, ceiling);
    if (gl_peek(&gl_throttle.threshold) == threshold)
        return;
    gl_poke(&gl_throttle.threshold, threshold);
    if (gl_peek(&gl_throttle.waiters) && gl_heap_used_bytes(heap) + 4 * SLICE_BYTES < threshold)
        wake_waiters();
}

void gl_throttle_end_cycle(size_t threshold, size_t ceiling)
{
    gl_throttle.ceiling = gl_max(threshold, ceiling);
    gl_throttle.threshold = threshold;
    gl_throttle.cycling = false;
    wake_waiters();
}

void gl_throttle_stall(const struct gl_heap *heap, size_t bytes, uint64_t slice_ns)
{
    size_t ceiling = gl_throttle.ceiling;
    size_t overshoot = gl_excess(gl_excess(gl_heap_used_bytes(heap), bytes), ceiling);
    size_t slices = (bytes / SLICE_BYTES + 1) * (overshoot / (ceiling / OVERSHOOT_STEPS + 1) + 1);
    for (slices = gl_min(slices, MOST_SLICES); slices; slices--) {
        uint32_t changes = gl_throttle.changes;
        size_t allowed = gl_throttle.cycling ? gl_throttle.threshold : gl_throttle.ceiling;
        if (gl_excess(gl_heap_used_bytes(heap), bytes) <= allowed || gl_services_are_stuck())
            return;
        uint64_t start_ns = gl_now_ns();
        if (gl_throttle.lenient && 2 * gl_throttle.waited_ns > start_ns - gl_throttle.since_ns)
            return;
        gl_throttle.waiters++;
        gl_futex_wait(&gl_throttle.changes, changes, slice_ns);
        gl_throttle.waiters--;
        uint64_t end_ns = gl_now_ns();
        uint64_t counted_ns = atomic_exchange(&gl_throttle.waited_until_ns, end_ns);
        gl_throttle.waited_ns += gl_excess(end_ns, gl_max(start_ns, counted_ns));
        gl_stats_delay(GL_DELAY_STALL, start_ns, end_ns - start_ns);
    }
}
