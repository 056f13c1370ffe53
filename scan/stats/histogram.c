#include "scan/stats/histogram.h"

enum { STEPS = 1 << GL_HISTOGRAM_STEP_BITS, LAST_BUCKET = GL_HISTOGRAM_BUCKETS - 1 };

const struct gl_percentile gl_percentiles[GL_PERCENTILES] = {
    {"p50", 500}, {"p90", 900}, {"p99", 990}, {"p999", 999}};

static size_t bucket_of(uint64_t duration_ns)
{
    if (duration_ns < STEPS)
        return duration_ns;
    size_t width_bits = (size_t)(63 - __builtin_clzll(duration_ns) - GL_HISTOGRAM_STEP_BITS);
    return gl_min(width_bits * STEPS + (duration_ns >> width_bits), LAST_BUCKET);
}

void gl_histogram_add_times(struct gl_histogram *histogram, uint64_t duration_ns, uint64_t times)
{
    gl_keep_highest(&histogram->max_ns, duration_ns);
    gl_count_up(&histogram->buckets[bucket_of(duration_ns)], times);
    gl_count_up(&histogram->total_ns, duration_ns * times);
    gl_count_up(&histogram->count, times);
}

uint64_t gl_histogram_ceiling(const struct gl_histogram *histogram, size_t bucket)
{
    uint64_t longest = gl_load_relaxed(&histogram->max_ns);
    if (bucket == LAST_BUCKET)
        return longest;
    size_t width_bits = gl_excess(bucket / STEPS, 1);
    return gl_min(((bucket - width_bits * STEPS + 1) << width_bits) - 1, longest);
}

uint64_t gl_histogram_percentile(const struct gl_histogram *histogram, unsigned per_mille)
{
    uint64_t rank = (gl_load_relaxed(&histogram->count) * per_mille + 999) / 1000;
    if (rank == 0)
        return 0;
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < LAST_BUCKET; bucket++) {
        seen += gl_load_relaxed(&histogram->buckets[bucket]);
        if (seen >= rank)
            break;
    }
    return gl_histogram_ceiling(histogram, bucket);
}
