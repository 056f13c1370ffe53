/* events_json.c - the `events` file: the stats, the histograms behind its percentiles, and the
 * latest cycles, pauses and delays. Times count from the document's own "start_ns". */
#include "scan/stats/tally.h"

static void write_time(struct gl_json *json, const char *key, uint64_t time_ns)
{
    gl_json_number(json, key, gl_excess(time_ns, gl_run.start_ns));
}

/* As [ceiling, count] pairs, so that a reader need not know how the buckets are laid out. */
static void write_buckets(struct gl_json *json, const char *key,
                          const struct gl_histogram *histogram)
{
    gl_json_open(json, key, '[');
    size_t buckets = gl_load_relaxed(&histogram->count) ? GL_HISTOGRAM_BUCKETS : 0;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint64_t count = gl_load_relaxed(&histogram->buckets[bucket]);
        if (count == 0)
            continue;
        gl_json_open(json, NULL, '[');
        gl_json_number(json, NULL, gl_histogram_ceiling(histogram, bucket));
        gl_json_number(json, NULL, count);
        gl_json_close(json, ']');
    }
    gl_json_close(json, ']');
}

static void write_histograms(struct gl_json *json)
{
    gl_json_open(json, "buckets_ns", '{');
    write_buckets(json, "pause", &gl_tally.pauses);
    for (size_t part = 0; part < GL_PAUSE_PARTS; part++)
        write_buckets(json, gl_pause_part_names[part], &gl_tally.pause_parts[part]);
    for (size_t kind = 0; kind < GL_DELAY_KINDS; kind++)
        write_buckets(json, gl_delay_names[kind], &gl_tally.delays[kind]);
    gl_json_close(json, '}');
}

union entry {
    struct gl_cycle_entry cycle;
    struct gl_pause_record pause;
    struct gl_delay_entry delay;
};

static void write_cycle(struct gl_json *json, const union entry *entry)
{
    const struct gl_cycle_record *cycle = &entry->cycle.record;
    gl_json_number(json, "number", entry->cycle.number);
    gl_json_string(json, "barrier", gl_barrier_name(cycle->barrier));
    gl_json_string(json, "trigger", gl_trigger_names[cycle->trigger]);
    gl_json_string(json, "abandoned", cycle->abandoned);
    gl_json_bool(json, "minor", cycle->minor);
    gl_json_bool(json, "overrun", cycle->overrun);
    write_time(json, "start_ns", cycle->start_ns);
    write_time(json, "marked_ns", cycle->marked_ns);
    write_time(json, "end_ns", cycle->end_ns);
    gl_json_number(json, "cpu_ns", cycle->cpu_ns);
    gl_json_number(json, "heap_start_bytes", cycle->heap_start_bytes);
    gl_json_number(json, "heap_peak_bytes", cycle->heap_peak_bytes);
    gl_json_number(json, "heap_end_bytes", cycle->heap_end_bytes);
    gl_json_number(json, "live_bytes", cycle->live_bytes);
    gl_json_number(json, "goal_bytes", cycle->goal_bytes);
    gl_json_number(json, "root_bytes", cycle->root_bytes);
    gl_json_number(json, "unreachable_bytes", cycle->unreachable_bytes);
    gl_json_number(json, "reclaimed_bytes", cycle->reclaimed_bytes);
    if (gl_mode_parks(gl_run.options->mode) && !cycle->abandoned) {
        gl_json_number(json, "parked_bytes", cycle->parked_bytes);
        gl_json_number(json, "evicted_bytes", cycle->evicted_bytes);
    }
    gl_json_number(json, "born_bytes", cycle->born_bytes);
    gl_json_number(json, "dirtied_bytes", cycle->dirtied_bytes);
    gl_json_number(json, "dirty_pages", cycle->dirty_pages);
    gl_json_number(json, "rounds", cycle->rounds);
    gl_json_number(json, "markers", cycle->markers);
    gl_json_number(json, "threads", cycle->threads);
    gl_json_open(json, "delay_ns", '{');
    for (size_t kind = 0; kind < GL_DELAY_KINDS; kind++)
        gl_json_number(json, gl_delay_names[kind], entry->cycle.delay_ns[kind]);
    gl_json_close(json, '}');
}

static void write_pause(struct gl_json *json, const union entry *entry)
{
    const struct gl_pause_record *pause = &entry->pause;
    gl_json_string(json, "kind", gl_pause_kind_names[pause->kind]);
    write_time(json, "start_ns", pause->start_ns);
    gl_json_number(json, "total_ns", pause->total_ns);
    gl_json_number(json, "stop_ns", pause->stop_ns);
    gl_json_number(json, "roots_ns", pause->roots_ns);
    gl_json_number(json, "rescan_ns", pause->rescan_ns);
}

static void write_delay(struct gl_json *json, const union entry *entry)
{
    gl_json_string(json, "kind", gl_delay_names[entry->delay.kind]);
    write_time(json, "start_ns", entry->delay.start_ns);
    gl_json_number(json, "total_ns", entry->delay.duration_ns);
}

static void write_ring(struct gl_json *json, const char *key, const struct gl_event_ring *ring,
                       void (*write_entry)(struct gl_json *, const union entry *))
{
    gl_json_open(json, key, '[');
    struct gl_range kept = gl_event_ring_kept(ring);
    for (uint64_t number = kept.start; number < kept.end; number++) {
        union entry entry;
        if (!gl_event_ring_read(ring, number, &entry))
            continue;
        gl_json_open(json, NULL, '{');
        write_entry(json, &entry);
        gl_json_close(json, '}');
    }
    gl_json_close(json, ']');
}

bool gl_stats_write_events(const struct gl_gauges *gauges, const char *program, int fd)
{
    char buffer[4096]; /* The exiting thread's stack may be small. */
    struct gl_json json = {.buffer = buffer, .size = sizeof buffer, .fd = fd};
    gl_json_open(&json, NULL, '{');
    gl_json_number(&json, "version", 1);
    gl_json_string(&json, "kind", "events");
    gl_json_number(&json, "start_ns", gl_run.start_ns);
    gl_stats_put_json(&json, "stats", gauges, program);
    write_histograms(&json);
    write_ring(&json, "cycles", &gl_run.cycles, write_cycle);
    write_ring(&json, "pauses", &gl_run.pauses, write_pause);
    write_ring(&json, "delays", &gl_run.delays, write_delay);
    gl_json_close(&json, '}');
    return gl_json_finish(&json);
}
