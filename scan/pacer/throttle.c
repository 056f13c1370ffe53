#include "scan/pacer/throttle.h"

#include "scan/os/pipe_stall.h"
#include "scan/stats/stats.h"

/* A thread stalls one slice for this much, so that large blocks cannot outrun the collector. */
#define SLICE_BYTES (64 * GL_KIB)
/* It stalls as long again for each such share of the ceiling that the heap is beyond it. */
enum { OVERSHOOT_STEPS = 64, MOST_SLICES = 1024, SLOPE_STEPS = 64 };

struct gl_throttle_bounds gl_throttle_bounds;

static struct {
    _Atomic size_t floor, threshold_at_floor, threshold_at_zero; /* the slope */
    _Atomic size_t ceiling;
    _Atomic bool in_cycle, lenient;
    _Atomic uint32_t changes, stalled_threads;
    _Atomic uint64_t since_ns, stalled_ns, stalled_until_ns; /* of this cycle */
} throttle;

static void end_stalls(void)
{
    throttle.changes++;
    if (throttle.stalled_threads)
        gl_futex_wake_all(&throttle.changes);
}

void gl_throttle_watch(struct gl_slope slope)
{
    throttle.floor = 0;
    throttle.threshold_at_floor = slope.trigger_at_floor;
    throttle.threshold_at_zero = slope.trigger_at_zero;
    gl_throttle_bounds.trough = slope.floor;
    throttle.floor = slope.floor;     /* last, since a trough below it counts as a fall */
    gl_throttle_fall_to(slope.floor); /* for a thread that lowered the trough in between */
}

static size_t threshold_after_fall(void)
{
    size_t floor = throttle.floor, trough = gl_throttle_bounds.trough;
    if (trough >= floor)
        return GL_OFF;
    size_t least = throttle.threshold_at_zero;
    size_t step = gl_excess(throttle.threshold_at_floor, least) / SLOPE_STEPS;
    return least + step * (trough / (floor / SLOPE_STEPS + 1) + 1);
}

static void lower(_Atomic size_t *bytes, size_t most)
{
    for (size_t seen = *bytes; seen > most && !atomic_compare_exchange_weak(bytes, &seen, most);)
        continue;
}

void gl_throttle_fall_to(size_t used_bytes)
{
    lower(&gl_throttle_bounds.trough, used_bytes);
    size_t threshold = threshold_after_fall();
    lower(&gl_throttle_bounds.threshold, threshold);
    /* A cycle may have long to go, so its stalls stay short. */
    if (!throttle.in_cycle && threshold != GL_OFF)
        lower(&throttle.ceiling, threshold + threshold / 8);
}

void gl_throttle_report_fall(struct gl_pacer *pacer)
{
    size_t trough = gl_throttle_bounds.trough;
    if (trough < throttle.floor)
        gl_pacer_shrink(pacer, trough);
}

void gl_throttle_idle(size_t threshold)
{
    throttle.in_cycle = false;
    gl_throttle_bounds.threshold = threshold;
}

void gl_throttle_switch_off(void)
{
    gl_throttle_watch((struct gl_slope){0});
    gl_throttle_bounds.threshold = GL_OFF;
}

void gl_throttle_begin_cycle(size_t threshold, bool lenient)
{
    throttle.since_ns = gl_now_ns();
    throttle.stalled_ns = 0;
    throttle.lenient = lenient;
    throttle.ceiling = threshold;
    gl_throttle_bounds.threshold = threshold;
    throttle.in_cycle = true;
}

/* Waking a thread costs the marker time, so it waits until that is worth it. */
void gl_throttle_set(const struct gl_heap *heap, size_t threshold, size_t ceiling)
{
    threshold = gl_min(threshold, threshold_after_fall());
    gl_store_relaxed(&throttle.ceiling, ceiling);
    if (gl_load_relaxed(&gl_throttle_bounds.threshold) == threshold)
        return;
    gl_store_relaxed(&gl_throttle_bounds.threshold, threshold);
    if (gl_load_relaxed(&throttle.stalled_threads) &&
        gl_heap_used_bytes(heap) + 4 * SLICE_BYTES < threshold)
        end_stalls();
}

void gl_throttle_end_cycle(size_t threshold, size_t ceiling)
{
    throttle.ceiling = gl_max(threshold, ceiling);
    gl_throttle_bounds.threshold = threshold;
    throttle.in_cycle = false;
    end_stalls();
}

void gl_throttle_stall(const struct gl_heap *heap, size_t bytes, uint64_t slice_ns)
{
    size_t ceiling = throttle.ceiling;
    size_t overshoot = gl_excess(gl_excess(gl_heap_used_bytes(heap), bytes), ceiling);
    size_t slices = (bytes / SLICE_BYTES + 1) * (overshoot / (ceiling / OVERSHOOT_STEPS + 1) + 1);
    for (slices = gl_min(slices, MOST_SLICES); slices; slices--) {
        uint32_t changes = throttle.changes;
        size_t allowed = throttle.in_cycle ? gl_throttle_bounds.threshold : throttle.ceiling;
        if (gl_excess(gl_heap_used_bytes(heap), bytes) <= allowed || gl_pipe_is_stalled())
            return;
        uint64_t start_ns = gl_now_ns();
        if (throttle.lenient && 2 * throttle.stalled_ns > start_ns - throttle.since_ns)
            return;
        throttle.stalled_threads++;
        gl_futex_wait(&throttle.changes, changes, slice_ns);
        throttle.stalled_threads--;
        uint64_t end_ns = gl_now_ns();
        uint64_t counted_ns = atomic_exchange(&throttle.stalled_until_ns, end_ns);
        throttle.stalled_ns += gl_excess(end_ns, gl_max(start_ns, counted_ns));
        gl_stats_delay(GL_DELAY_STALL, start_ns, end_ns - start_ns);
    }
}

bool gl_throttle_is_watching(void)
{
    return throttle.floor != 0;
}

bool gl_throttle_in_cycle(void)
{
    return throttle.in_cycle;
}

size_t gl_throttle_ceiling(void)
{
    return throttle.ceiling;
}

unsigned gl_throttle_stalled_threads(void)
{
    return throttle.stalled_threads;
}

uint64_t gl_throttle_stalled_ns(void)
{
    return throttle.stalled_ns;
}

void gl_throttle_after_fork(void)
{
    throttle.stalled_threads = 0;
}
