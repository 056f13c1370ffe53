/* prometheus.c - the stats of some processes in Prometheus's text format. */
#include "tools/stats/document.h"
#include "tools/stats/render.h"

#include <string.h>

struct metric {
    const char *name; /* after "gleaner_"; a counter's ends in "_total" */
    const char *path;
    const char *help;
    const char *label; /* makes a series of each member of the object at `path`, */
    const char *inner; /* with the value at this path inside the member */
};

static const struct metric metrics[] = {
    {"cycles_total", "cycles_by_barrier", "Completed collection cycles.", .label = "barrier"},
    {"triggers_total", "cycles_by_trigger", "Completed cycles by cause.", .label = "trigger"},
    {"minor_cycles_total", "minor_cycles", .help = "Cycles that traced only young blocks."},
    {"abandoned_cycles_total", "abandoned_cycles", .help = "Cycles given up without a verdict."},
    {"overruns_total", "overruns", .help = "Final pauses that had to outlast their target."},
    {"reclaimed_bytes_total", "reclaimed_bytes", .help = "Unreachable memory that was reclaimed."},
    {"reclaimed_blocks_total", "reclaimed_blocks", .help = "Unreachable blocks reclaimed."},
    {"parked_uses_total", "parked_uses", .help = "Times that parked memory was seen in use."},
    {"false_verdicts_total", "false_verdicts", .help = "Condemned blocks that were used again."},
    {"suspects_total", "suspects", .help = "Condemned blocks that became reachable again."},
    {"bad_frees_total", "bad_frees", .help = "Double frees and frees of what is not a block."},
    {"collector_cpu_seconds_total", "collector_cpu_us", .help = "CPU time of the collector."},
    {"process_cpu_seconds_total", "cpu_us", .help = "CPU time of the program and the collector."},
    {"pauses_total", "pauses_by_kind", "Pauses by purpose.", .label = "kind"},
    {"pause_part_seconds_total", "pause_parts_us", "Time in each part of the pauses.", "part",
     "total"},
    {"delay_seconds_total", "delay_us", "Time that threads lost outside the pauses.", "kind",
     "total"},
    {"estimated_fault_seconds_total", "estimated_fault_us.total",
     .help = "Estimated time in barrier faults that the kernel handled alone."},
    {"longest_pause_seconds", "pause_us.max", .help = "The longest pause since the start."},
    {"uptime_seconds", "elapsed_us", .help = "Time since the process started."},
    {"heap_bytes", "heap_bytes", .help = "Allocated memory that is not evicted."},
    {"mapped_bytes", "mapped_bytes", .help = "Memory that the heap has mapped."},
    {"live_bytes", "live_bytes", .help = "Memory that the last cycle kept."},
    {"unreachable_bytes", "unreachable_bytes", .help = "Memory that the last cycle condemned."},
    {"parked_bytes", "parked_bytes", .help = "Parked blocks, in memory or in the store."},
    {"evicted_bytes", "evicted_bytes", .help = "Parked blocks whose memory was given back."},
    {"store_bytes", "store_bytes", .help = "Disk space that the store takes."},
    {"root_bytes", "root_bytes", .help = "Roots that the last cycle scanned."},
    {"goal_bytes", "goal_bytes", .help = "The heap size by which the next cycle should end."},
    {"limit_bytes", "limit_bytes", .help = "The soft memory limit."},
};

static void put_label_value(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else if (*text == '\n')
            fputs("\\n", out);
        else /* The format has no escape for the other control characters. */
            fputc((unsigned char)*text < ' ' ? '?' : *text, out);
    }
    fputc('"', out);
}

static void put_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP gleaner_%s %s\n# TYPE gleaner_%s %s\n", name, help, name, type);
}

static void put_sample(FILE *out, const char *name, const json_t *stats, const char *label,
                       const char *label_value, double value)
{
    fprintf(out, "gleaner_%s{pid=\"%.0f\",program=", name, number_at(stats, "pid"));
    put_label_value(out, string_at(stats, "program"));
    if (label != NULL) {
        fprintf(out, ",%s=", label);
        put_label_value(out, label_value);
    }
    fprintf(out, "} %.15g\n", value);
}

static void put_metric_of(FILE *out, const struct metric *metric, const json_t *stats)
{
    double per_unit = strstr(metric->name, "_seconds") != NULL ? 1e6 : 1;
    json_t *value = value_at(stats, metric->path);
    if (json_is_number(value))
        put_sample(out, metric->name, stats, NULL, NULL, json_number_value(value) / per_unit);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(metric->label != NULL ? value : NULL, key, member)
    {
        double figure =
            metric->inner ? number_at(member, metric->inner) : json_number_value(member);
        put_sample(out, metric->name, stats, metric->label, key, figure / per_unit);
    }
}

static void put_pause_histogram(FILE *out, const json_t *stats)
{
    double count = 0;
    size_t index = 0;
    json_t *band = NULL;
    json_array_foreach(value_at(stats, "pause_histogram"), index, band)
    {
        char bound[32] = "+Inf";
        if (json_is_number(value_at(band, "up_to_us")))
            snprintf(bound, sizeof bound, "%g", number_at(band, "up_to_us") / 1e6);
        count += number_at(band, "count");
        put_sample(out, "pause_seconds_bucket", stats, "le", bound, count);
    }
    put_sample(out, "pause_seconds_sum", stats, NULL, NULL,
               number_at(stats, "pause_us.total") / 1e6);
    put_sample(out, "pause_seconds_count", stats, NULL, NULL, count);
}

static void put_utilisation(FILE *out, const json_t *stats)
{
    static const char *const windows[] = {"1ms", "10ms", "100ms"};
    for (size_t i = 0; i < HEADLINE_WINDOWS; i++)
        put_sample(out, "min_utilisation_ratio", stats, "window", windows[i],
                   stats_utilisation(stats, "mmu", headline_window_us[i]));
}

static void put_halted(FILE *out, const json_t *stats)
{
    put_sample(out, "halted", stats, NULL, NULL, json_is_string(value_at(stats, "halted")));
}

static void put_mode(FILE *out, const json_t *stats)
{
    if (*string_at(stats, "mode") != '\0')
        put_sample(out, "mode_info", stats, "mode", string_at(stats, "mode"), 1);
}

static void put_store_fault(FILE *out, const json_t *stats)
{
    const json_t *fault = value_at(stats, "store_fault");
    if (fault != NULL)
        put_sample(out, "store_fault", stats, NULL, NULL, json_is_string(fault));
}

static void put_for_each(FILE *out, const json_t *processes, void (*put)(FILE *, const json_t *))
{
    for (size_t i = 0; i < json_array_size(processes); i++)
        put(out, json_array_get(processes, i));
}

void write_prometheus(FILE *out, const json_t *processes)
{
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++) {
        const struct metric *metric = &metrics[i];
        put_heading(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge",
                    metric->help);
        for (size_t process = 0; process < json_array_size(processes); process++)
            put_metric_of(out, metric, json_array_get(processes, process));
    }
    put_heading(out, "pause_seconds", "histogram", "Pauses of all the program's threads.");
    put_for_each(out, processes, put_pause_histogram);
    put_heading(out, "min_utilisation_ratio", "gauge",
                "The least part of any window that the pauses left to the program.");
    put_for_each(out, processes, put_utilisation);
    put_heading(out, "halted", "gauge", "1 once the collector has stopped reclaiming for good.");
    put_for_each(out, processes, put_halted);
    put_heading(out, "mode_info", "gauge", "Always 1; the label is the mode option.");
    put_for_each(out, processes, put_mode);
    put_heading(out, "store_fault", "gauge", "1 while parked memory cannot be moved to the store.");
    put_for_each(out, processes, put_store_fault);
}
