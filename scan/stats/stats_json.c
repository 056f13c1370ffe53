/* stats_json.c - the JSON of the `stats` option and of `gleaner stats`: a writer for each shape of
 * value, and then the rows of statistics.def. */
#include "scan/stats/longest.h"
#include "scan/stats/tally.h"

#include <sys/resource.h>

static void write_number(struct gl_json *json, const char *key, uint64_t value)
{
    gl_json_number(json, key, value);
}

static void write_text(struct gl_json *json, const char *key, const char *text)
{
    gl_json_string(json, key, text);
}

static void write_counter(struct gl_json *json, const char *key, const _Atomic uint64_t *counter)
{
    gl_json_number(json, key, gl_load_relaxed(counter));
}

static void write_us(struct gl_json *json, const char *key, uint64_t duration_ns)
{
    gl_json_number(json, key, gl_nearest_us(duration_ns));
}

static void write_counters(struct gl_json *json, const char *key, const char *const *names,
                           const _Atomic uint64_t *counters, size_t count)
{
    gl_json_open(json, key, '{');
    for (size_t i = 0; i < count; i++)
        write_counter(json, names[i], &counters[i]);
    gl_json_close(json, '}');
}

static void write_distribution(struct gl_json *json, const char *key,
                               const struct gl_histogram *histogram)
{
    gl_json_open(json, key, '{');
    write_counter(json, "count", &histogram->count);
    for (size_t i = 0; i < GL_PERCENTILES; i++)
        write_us(json, gl_percentiles[i].key,
                 gl_histogram_percentile(histogram, gl_percentiles[i].per_mille));
    write_us(json, "max", gl_load_relaxed(&histogram->max_ns));
    write_us(json, "total", gl_load_relaxed(&histogram->total_ns));
    gl_json_close(json, '}');
}

static void write_distributions(struct gl_json *json, const char *key, const char *const *names,
                                const struct gl_histogram *histograms, size_t count)
{
    gl_json_open(json, key, '{');
    for (size_t i = 0; i < count; i++)
        write_distribution(json, names[i], &histograms[i]);
    gl_json_close(json, '}');
}

static void write_by_barrier(struct gl_json *json, const char *key, const _Atomic uint64_t *cycles)
{
    gl_json_open(json, key, '{');
    for (enum gl_barrier_kind kind = 0; kind < GL_BARRIER_KINDS; kind++)
        write_counter(json, gl_barrier_name(kind), &cycles[kind]);
    gl_json_close(json, '}');
}

static void write_by_trigger(struct gl_json *json, const char *key, const _Atomic uint64_t *cycles)
{
    write_counters(json, key, gl_trigger_names, cycles, GL_TRIGGERS);
}

static void write_by_reason(struct gl_json *json, const char *key, const struct gl_reason *reasons)
{
    gl_json_open(json, key, '{');
    for (size_t i = 0; i < GL_REASONS; i++) {
        const char *text = gl_load_relaxed(&reasons[i].text);
        if (text)
            write_counter(json, text, &reasons[i].cycles);
    }
    gl_json_close(json, '}');
}

static void write_floating(struct gl_json *json, const char *key, const struct gl_floating *bytes)
{
    gl_json_open(json, key, '{');
    write_counter(json, "born", &bytes->born);
    write_counter(json, "dirtied", &bytes->dirtied);
    write_counter(json, "last_born", &bytes->last_born);
    write_counter(json, "last_dirtied", &bytes->last_dirtied);
    gl_json_close(json, '}');
}

static void write_by_pause_part(struct gl_json *json, const char *key,
                                const struct gl_histogram *parts)
{
    write_distributions(json, key, gl_pause_part_names, parts, GL_PAUSE_PARTS);
}

static void write_by_pause_kind(struct gl_json *json, const char *key,
                                const _Atomic uint64_t *pauses)
{
    write_counters(json, key, gl_pause_kind_names, pauses, GL_PAUSE_KINDS);
}

static void write_by_band(struct gl_json *json, const char *key, const _Atomic uint64_t *pauses)
{
    gl_json_open(json, key, '[');
    for (size_t band = 0; band < GL_PAUSE_BANDS; band++) {
        gl_json_open(json, NULL, '{');
        gl_json_number(json, "up_to_us", gl_pause_band_us[band]);
        write_counter(json, "count", &pauses[band]);
        gl_json_close(json, '}');
    }
    gl_json_close(json, ']');
}

static void write_by_delay_kind(struct gl_json *json, const char *key,
                                const struct gl_histogram *delays)
{
    write_distributions(json, key, gl_delay_names, delays, GL_DELAY_KINDS);
}

static void write_estimate(struct gl_json *json, const char *key,
                           const struct gl_estimate *estimate)
{
    gl_json_open(json, key, '{');
    write_counter(json, "count", &estimate->count);
    write_us(json, "total", gl_load_relaxed(&estimate->total_ns));
    gl_json_close(json, '}');
}

static void write_stall(struct gl_json *json, const char *key, struct gl_stall stall)
{
    gl_stall_put_json(json, key, &stall, gl_run.start_ns);
}

static void write_curve_point(struct gl_json *json, uint64_t window_ns, uint64_t millionths)
{
    gl_json_open(json, NULL, '{');
    write_us(json, "window_us", window_ns);
    gl_json_millionths(json, "utilisation", millionths);
    gl_json_close(json, '}');
}

static void write_mmu(struct gl_json *json, const char *key, uint64_t elapsed_ns)
{
    gl_json_open(json, key, '[');
    for (size_t i = 0; i < GL_WINDOWS; i++)
        write_curve_point(json, gl_window_ns[i],
                          gl_utilisation_of_pauses(&gl_tally.utilisation, i, elapsed_ns));
    gl_json_close(json, ']');
}

static void write_mmu_with_delays(struct gl_json *json, const char *key, uint64_t elapsed_ns)
{
    gl_json_open(json, key, '[');
    for (size_t i = 0; i < GL_DELAY_WINDOWS; i++)
        write_curve_point(json, gl_delay_window_ns[i],
                          gl_utilisation_with_delays(&gl_tally.utilisation, i, elapsed_ns));
    gl_json_close(json, ']');
}

static uint64_t peak_resident_bytes(void)
{
    struct rusage usage = {0};
    gl_sys(SYS_getrusage, RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss * GL_KIB;
}

void gl_stats_put_json(struct gl_json *json, const char *key, const struct gl_gauges *gauges,
                       const char *program)
{
    uint64_t elapsed_ns = gl_now_ns() - gl_run.start_ns;
    uint64_t measured_ns = gl_excess(elapsed_ns, gl_run.warmup_ns) ?: elapsed_ns;
    gl_json_open(json, key, '{');
#define RECORDED(name, ...) write_counter(json, #name, &gl_tally.recorded.name);
#define GAUGE(name, ...) write_number(json, #name, gauges->name);
#define COMPUTED(name, as, value, ...) write_##as(json, #name, value);
#include "scan/stats/statistics.def"
    gl_json_close(json, '}');
}

/* NOLINTNEXTLINE(readability-non-const-parameter): written through the gl_json */
size_t gl_stats_json(const struct gl_gauges *gauges, const char *program, char *buffer, size_t size)
{
    struct gl_json json = {.buffer = buffer, .size = size, .fd = -1};
    gl_stats_put_json(&json, NULL, gauges, program);
    gl_json_finish(&json);
    return json.length;
}
