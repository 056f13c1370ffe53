#include "scan/pacer/throttle.h"

#include "scan/os/pipe_stall.h"
#include "scan/stats/stats.h"

#include <limits.h>

/* A thread stalls one slice for this much, so that large blocks cannot outrun the collector. */
#define SLICE_BYTES (64 * GL_KIB)
#define LONGEST_NAP (250 * GL_US)
/* It stalls as long again for each such share of the ceiling that the heap is beyond it. */
enum { OVERSHOOT_STEPS = 128, MOST_SLICES = 2048, SLOPE_STEPS = 64 };

struct gl_throttle_bounds gl_throttle_bounds;

static struct {
    _Atomic size_t floor, threshold_at_floor, threshold_at_zero; /* the slope */
    _Atomic size_t ceiling;
    _Atomic size_t bytes_per_ms; /* by which the threshold rises, or 0 */
    _Atomic uint64_t metered_since_ns;
    _Atomic bool in_cycle, lenient, napping;
    _Atomic uint32_t changes;
    /* How many sleep, below a generation. A thread that longjmps out of its sleep, or is cancelled
     * in it, never signs off, so each cycle counts afresh. */
    _Atomic uint64_t sleepers;
    _Atomic uint64_t since_ns, stalled_ns, stalled_until_ns; /* of this cycle */
} throttle;

static uint32_t sleeping_threads(void)
{
    return (uint32_t)gl_load_relaxed(&throttle.sleepers);
}

static void forget_sleepers(void)
{
    throttle.sleepers = ((throttle.sleepers >> 32) + 1) << 32;
    throttle.napping = false;
}

static void wake_stalled(size_t most)
{
    throttle.changes++;
    if ((uint32_t)throttle.sleepers)
        gl_futex_wake(&throttle.changes, (int)gl_min(most, INT_MAX));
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
    throttle.stalled_ns = throttle.bytes_per_ms = 0;
    throttle.lenient = lenient;
    throttle.ceiling = threshold;
    gl_throttle_bounds.threshold = threshold;
    throttle.in_cycle = true;
}

/* Waking a thread costs the marker time, so only as many are woken as there is room for. */
void gl_throttle_set(const struct gl_heap *heap, size_t threshold, size_t ceiling)
{
    threshold = gl_min(threshold, threshold_after_fall());
    gl_store_relaxed(&throttle.ceiling, ceiling);
    gl_store_relaxed(&throttle.bytes_per_ms, 0);
    if (gl_load_relaxed(&gl_throttle_bounds.threshold) == threshold)
        return;
    gl_store_relaxed(&gl_throttle_bounds.threshold, threshold);
    size_t room = sleeping_threads() ? gl_excess(threshold, gl_heap_used_bytes(heap)) : 0;
    if (room >= 4 * SLICE_BYTES)
        wake_stalled(room / SLICE_BYTES);
}

void gl_throttle_meter(size_t threshold, size_t bytes_per_ms, size_t ceiling)
{
    throttle.metered_since_ns = gl_now_ns();
    throttle.bytes_per_ms = gl_min(bytes_per_ms, UINT32_MAX);
    throttle.ceiling = ceiling;
    gl_throttle_bounds.threshold = gl_min(gl_min(threshold, ceiling), threshold_after_fall());
}

void gl_throttle_offer_work(void)
{
    wake_stalled(1);
}

void gl_throttle_end_cycle(size_t threshold, size_t ceiling)
{
    throttle.ceiling = gl_max(threshold, ceiling);
    gl_throttle_bounds.threshold = threshold;
    throttle.in_cycle = false;
    forget_sleepers();
    throttle.changes++;
    gl_futex_wake_all(&throttle.changes);
}

static size_t allowed_bytes(uint64_t now_ns)
{
    size_t threshold = gl_throttle_bounds.threshold, bytes_per_ms = throttle.bytes_per_ms;
    if (!throttle.in_cycle)
        return throttle.ceiling;
    if (!bytes_per_ms)
        return threshold;
    size_t metered = gl_excess(now_ns, throttle.metered_since_ns) / GL_US * bytes_per_ms / 1000;
    size_t most = gl_min(throttle.ceiling, threshold_after_fall());
    return threshold + gl_min(metered, gl_excess(most, threshold));
}

static bool must_stall(const struct gl_heap *heap, size_t bytes, uint64_t now_ns)
{
    return gl_excess(gl_heap_used_bytes(heap), bytes) > allowed_bytes(now_ns) &&
           !gl_pipe_is_stalled() &&
           !(throttle.lenient && 2 * throttle.stalled_ns > now_ns - throttle.since_ns);
}

/* Many sleepers pay off their debts at the pace of one, so that neither their wake-ups nor what
 * they allocate in between grows with their number. Returns how many share the time. */
static unsigned sleep_off(uint64_t owed_ns, uint32_t changes)
{
    /* The kernel may put a thread that a marker wakes behind that marker, for milliseconds. A
     * short sleep is better left to its timer. */
    if (owed_ns <= LONGEST_NAP && !sleeping_threads() &&
        !atomic_exchange(&throttle.napping, true)) {
        static _Atomic uint32_t never_woken;
        gl_futex_wait(&never_woken, 0, owed_ns);
        throttle.napping = false;
        return 1;
    }
    uint64_t joined = ++throttle.sleepers;
    unsigned sleepers = (uint32_t)joined;
    gl_futex_wait(&throttle.changes, changes, gl_min(owed_ns * sleepers, GL_PIPE_PATIENCE));
    for (uint64_t seen = throttle.sleepers;
         seen >> 32 == joined >> 32 &&
         !atomic_compare_exchange_weak(&throttle.sleepers, &seen, seen - 1);)
        continue;
    return sleepers;
}

void gl_throttle_stall(const struct gl_heap *heap, size_t bytes, uint64_t slice_ns,
                       gl_assist *assist)
{
    size_t ceiling = throttle.ceiling;
    size_t overshoot = gl_excess(gl_excess(gl_heap_used_bytes(heap), bytes), ceiling);
    size_t slices = (bytes / SLICE_BYTES + 1) * (overshoot / (ceiling / OVERSHOOT_STEPS + 1) + 1);
    uint64_t owed_ns = gl_min(slices, MOST_SLICES) * slice_ns, start_ns = gl_now_ns();
    /* Less than half a slice is not worth beginning. */
    for (uint32_t changes;
         changes = throttle.changes, owed_ns > slice_ns / 2 && must_stall(heap, bytes, start_ns);) {
        /* A metered or lenient stall may end with nobody to tell. */
        uint64_t longest_ns = throttle.bytes_per_ms || throttle.lenient ? 8 * slice_ns : owed_ns;
        unsigned sharers = assist(start_ns + gl_min(owed_ns, slice_ns))
                               ? 1
                               : sleep_off(gl_min(owed_ns, longest_ns), changes);
        uint64_t end_ns = gl_now_ns();
        uint64_t counted_ns = atomic_exchange(&throttle.stalled_until_ns, end_ns);
        throttle.stalled_ns += gl_excess(end_ns, gl_max(start_ns, counted_ns));
        gl_stats_delay(GL_DELAY_STALL, start_ns, end_ns - start_ns);
        owed_ns = gl_excess(owed_ns, (end_ns - start_ns) / sharers);
        start_ns = end_ns;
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
    return sleeping_threads() + throttle.napping;
}

uint64_t gl_throttle_stalled_ns(void)
{
    return throttle.stalled_ns;
}

void gl_throttle_after_fork(void)
{
    forget_sleepers();
}
