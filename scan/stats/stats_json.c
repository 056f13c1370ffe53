/* stats_json.c - the JSON of the `stats` option and of `gleaner stats`. docs/measuring.md has the
 * keys; released ones never change their meaning. */
#include "scan/stats/tally.h"

#include <sys/resource.h>

static void write_counter(struct gl_json *json, const char *key, const _Atomic uint64_t *counter)
{
    gl_json_number(json, key, gl_peek(counter));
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
    write_us(json, "max", gl_peek(&histogram->max_ns));
    write_us(json, "total", gl_peek(&histogram->total_ns));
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

static void write_cycles(struct gl_json *json)
{
    write_counter(json, "cycles", &gl_tally.cycles);
    write_counter(json, "minor_cycles", &gl_tally.minor_cycles);
    write_counter(json, "overruns", &gl_tally.overruns);
    gl_json_open(json, "cycles_by_barrier", '{');
    for (enum gl_barrier_kind kind = 0; kind < GL_BARRIER_KINDS; kind++)
        write_counter(json, gl_barrier_name(kind), &gl_tally.cycles_by_barrier[kind]);
    gl_json_close(json, '}');
    write_counters(json, "cycles_by_trigger", gl_trigger_names, gl_tally.cycles_by_trigger,
                   GL_TRIGGERS);

    write_counter(json, "abandoned_cycles", &gl_tally.abandoned_cycles);
    gl_json_string(json, "last_abandoned", gl_peek(&gl_tally.last_abandoned));
    gl_json_open(json, "abandoned_by_reason", '{');
    for (size_t i = 0; i < GL_REASONS; i++) {
        const char *text = gl_peek(&gl_tally.reasons[i].text);
        if (text)
            write_counter(json, text, &gl_tally.reasons[i].cycles);
    }
    gl_json_close(json, '}');
}

static void write_memory(struct gl_json *json, const struct gl_gauges *gauges)
{
    struct rusage usage = {0};
    gl_sys(SYS_getrusage, RUSAGE_SELF, &usage);
    gl_json_number(json, "heap_bytes", gauges->heap_bytes);
    gl_json_number(json, "peak_heap_bytes",
                   gl_max(gl_peek(&gl_tally.peak_heap_bytes), gauges->heap_bytes));
    gl_json_number(json, "mapped_bytes", gauges->mapped_bytes);
    gl_json_number(json, "peak_resident_bytes", (uint64_t)usage.ru_maxrss * GL_KIB);
    gl_json_number(json, "goal_bytes", gauges->goal_bytes);
    gl_json_number(json, "limit_bytes", gauges->limit_bytes);
    write_counter(json, "live_bytes", &gl_tally.last.live_bytes);
    write_counter(json, "root_bytes", &gl_tally.last.root_bytes);
    write_counter(json, "unreachable_bytes", &gl_tally.last.unreachable_bytes);
    write_counter(json, "unreachable_blocks", &gl_tally.last.unreachable_blocks);
    write_counter(json, "reclaimed_bytes", &gl_tally.reclaimed_bytes);
    write_counter(json, "reclaimed_blocks", &gl_tally.reclaimed_blocks);
    write_counter(json, "dirty_pages", &gl_tally.dirty_pages);

    gl_json_open(json, "floating_bytes", '{');
    write_counter(json, "born", &gl_tally.born_bytes);
    write_counter(json, "dirtied", &gl_tally.dirtied_bytes);
    write_counter(json, "last_born", &gl_tally.last.born_bytes);
    write_counter(json, "last_dirtied", &gl_tally.last.dirtied_bytes);
    gl_json_close(json, '}');
}

static void write_parking(struct gl_json *json, const struct gl_gauges *gauges)
{
    gl_json_number(json, "parked_bytes", gauges->parked_bytes);
    gl_json_number(json, "evicted_bytes", gauges->evicted_bytes);
    gl_json_number(json, "store_bytes", gauges->store_bytes);
    gl_json_number(json, "parked_uses", gauges->parked_uses);
    gl_json_string(json, "store_fault", gauges->store_fault);
}

static void write_pauses(struct gl_json *json)
{
    write_distribution(json, "pause_us", &gl_tally.pauses);
    write_distributions(json, "pause_parts_us", gl_pause_part_names, gl_tally.pause_parts,
                        GL_PAUSE_PARTS);
    write_counters(json, "pauses_by_kind", gl_pause_kind_names, gl_tally.pauses_by_kind,
                   GL_PAUSE_KINDS);
    gl_json_open(json, "pause_histogram", '[');
    for (size_t band = 0; band < GL_PAUSE_BANDS; band++) {
        gl_json_open(json, NULL, '{');
        gl_json_number(json, "up_to_us", gl_pause_band_us[band]);
        write_counter(json, "count", &gl_tally.pauses_by_band[band]);
        gl_json_close(json, '}');
    }
    gl_json_close(json, ']');
}

static void write_delays(struct gl_json *json)
{
    write_distributions(json, "delay_us", gl_delay_names, gl_tally.delays, GL_DELAY_KINDS);
    gl_json_open(json, "estimated_fault_us", '{');
    write_counter(json, "count", &gl_tally.estimated_faults);
    write_us(json, "total", gl_peek(&gl_tally.estimated_fault_ns));
    gl_json_close(json, '}');
}

static void write_curve_point(struct gl_json *json, uint64_t window_ns, uint64_t millionths)
{
    gl_json_open(json, NULL, '{');
    write_us(json, "window_us", window_ns);
    gl_json_millionths(json, "utilisation", millionths);
    gl_json_close(json, '}');
}

static void write_utilisation(struct gl_json *json, uint64_t elapsed_ns)
{
    const struct gl_utilisation *utilisation = &gl_tally.utilisation;
    gl_json_open(json, "mmu", '[');
    for (size_t i = 0; i < GL_WINDOWS; i++)
        write_curve_point(json, gl_window_ns[i],
                          gl_utilisation_of_pauses(utilisation, i, elapsed_ns));
    gl_json_close(json, ']');
    gl_json_open(json, "mmu_with_delays", '[');
    for (size_t i = 0; i < GL_DELAY_WINDOWS; i++)
        write_curve_point(json, gl_delay_window_ns[i],
                          gl_utilisation_with_delays(utilisation, i, elapsed_ns));
    gl_json_close(json, ']');
}

void gl_stats_put_json(struct gl_json *json, const char *key, const struct gl_gauges *gauges,
                       const char *program)
{
    uint64_t elapsed_ns = gl_now_ns() - gl_run.start_ns;
    gl_json_open(json, key, '{');
    gl_json_number(json, "version", 1);
    gl_json_string(json, "kind", "stats");
    gl_json_string(json, "program", program);
    gl_json_number(json, "pid", (uint64_t)gl_sys(SYS_getpid));
    gl_json_string(json, "mode", gl_mode_name(gl_run.options->mode));
    write_us(json, "elapsed_us", elapsed_ns);
    write_us(json, "cpu_us", gl_run_cpu_ns(gauges->collector_cpu_ns));
    write_us(json, "collector_cpu_us", gauges->collector_cpu_ns);
    write_us(json, "mark_us", gl_peek(&gl_tally.mark_ns));
    write_us(json, "sweep_us", gl_peek(&gl_tally.sweep_ns));
    write_cycles(json);
    write_memory(json, gauges);
    write_parking(json, gauges);
    gl_json_number(json, "false_verdicts", gauges->false_verdicts);
    gl_json_number(json, "suspects", gauges->suspects);
    gl_json_number(json, "bad_frees", gauges->bad_frees);
    gl_json_string(json, "halted", gauges->halted);
    write_pauses(json);
    write_delays(json);
    write_utilisation(json, elapsed_ns);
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
