/* histogram.h - the distribution of any number of durations, in fixed space.
 *
 * Each power of two is cut into 32 equal buckets, so a percentile is at most 1/32 too high and
 * never too low. Count, total and maximum are exact. A zeroed histogram is empty. Adding is
 * lock-free and async-signal-safe. */
#ifndef GL_HISTOGRAM_H
#define GL_HISTOGRAM_H

#include "scan/os/lock.h"

enum {
    GL_HISTOGRAM_STEP_BITS = 5,
    GL_HISTOGRAM_RANGE_BITS = 42, /* 73 minutes; the last bucket takes all that is longer */
    GL_HISTOGRAM_BUCKETS = (GL_HISTOGRAM_RANGE_BITS - GL_HISTOGRAM_STEP_BITS + 1)
                           << GL_HISTOGRAM_STEP_BITS,
};

struct gl_histogram {
    _Atomic uint64_t count, total_ns, max_ns;
    _Atomic uint64_t buckets[GL_HISTOGRAM_BUCKETS];
};

void gl_histogram_add_times(struct gl_histogram *histogram, uint64_t duration_ns, uint64_t times);

static inline void gl_histogram_add(struct gl_histogram *histogram, uint64_t duration_ns)
{
    gl_histogram_add_times(histogram, duration_ns, 1);
}

/* The longest duration that can have been counted in `bucket`. */
uint64_t gl_histogram_ceiling(const struct gl_histogram *histogram, size_t bucket);

/* By nearest rank: 990 per mille is the 99th percentile. 0 for an empty histogram. */
uint64_t gl_histogram_percentile(const struct gl_histogram *histogram, unsigned per_mille);

/* The percentiles that the stats JSON gives, in microseconds. */
enum { GL_PERCENTILES = 4 };
extern const struct gl_percentile {
    const char *key;
    unsigned per_mille;
} gl_percentiles[GL_PERCENTILES];

static inline uint64_t gl_nearest_us(uint64_t duration_ns)
{
    return (duration_ns + GL_US / 2) / GL_US;
}

static inline void gl_count_up(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static inline void gl_keep_highest(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = gl_load_relaxed(highest);
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) {
    }
}

#endif
