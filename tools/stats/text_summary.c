/* text_summary.c - the stats of a process or of a run, as text. */
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/render.h"
#include "tools/stats/units.h"

#include <math.h>

enum { BAR_WIDTH = 40 };

static struct amount size_at(const json_t *stats, const char *path)
{
    return size_text(number_at(stats, path));
}

static struct amount time_at(const json_t *stats, const char *path)
{
    return duration_text(number_at(stats, path));
}

static void put_label(FILE *out, const char *label)
{
    fprintf(out, "%s%-11s%s", colour(out, COLOUR_BOLD), label, colour(out, COLOUR_RESET));
}

static void put_title(FILE *out, const json_t *stats)
{
    fputs(colour(out, COLOUR_BOLD), out);
    put_untrusted(out, string_at(stats, "program"));
    fprintf(out, "%s, pid %.0f", colour(out, COLOUR_RESET), number_at(stats, "pid"));
    double others = number_at(stats, "process_count") - 1;
    if (others > 0)
        fprintf(out, " and %.0f other process%s", others, others == 1 ? "" : "es");
    fprintf(out, ", %s", time_at(stats, "elapsed_us").text);
    if (*string_at(stats, "options") != '\0') {
        fputs(", ", out);
        put_untrusted(out, string_at(stats, "options"));
    }
    fputs("\n\n", out);
}

/* Writes " (3 uffd, 1 none)", or nothing if every count is 0. */
static void put_breakdown(FILE *out, json_t *counts)
{
    bool opened = false;
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach(counts, name, count)
    {
        if (json_number_value(count) == 0)
            continue;
        fprintf(out, "%s%.0f ", opened ? ", " : " (", json_number_value(count));
        put_untrusted(out, name);
        opened = true;
    }
    if (opened)
        fputc(')', out);
}

static void put_count_if_any(FILE *out, const json_t *stats, const char *path, const char *what)
{
    if (number_at(stats, path) > 0)
        fprintf(out, ", %.0f %s", number_at(stats, path), what);
}

static void put_size_if_set(FILE *out, const json_t *stats, const char *path, const char *what)
{
    if (number_at(stats, path) > 0)
        fprintf(out, ", %s %s", size_at(stats, path).text, what);
}

static void put_text_if_any(FILE *out, const char *label, enum colour shade, const char *text)
{
    if (*text == '\0')
        return;
    put_label(out, label);
    fputs(colour(out, shade), out);
    put_untrusted(out, text);
    fprintf(out, "%s\n", colour(out, COLOUR_RESET));
}

static void put_cycles(FILE *out, const json_t *stats)
{
    put_label(out, "Cycles");
    fprintf(out, "%.0f", number_at(stats, "cycles"));
    put_breakdown(out, value_at(stats, "cycles_by_barrier"));
    put_count_if_any(out, stats, "minor_cycles", "minor");
    put_count_if_any(out, stats, "overruns", "over the pause target");
    fputc('\n', out);
    if (number_at(stats, "abandoned_cycles") > 0) {
        put_label(out, "Abandoned");
        fprintf(out, "%s%.0f", colour(out, COLOUR_YELLOW), number_at(stats, "abandoned_cycles"));
        put_breakdown(out, value_at(stats, "abandoned_by_reason"));
        fprintf(out, "%s\n", colour(out, COLOUR_RESET));
    }
    put_text_if_any(out, "Halted", COLOUR_RED, string_at(stats, "halted"));
}

static void put_memory(FILE *out, const json_t *stats)
{
    put_label(out, "Heap");
    fputs(size_at(stats, "heap_bytes").text, out);
    put_size_if_set(out, stats, "peak_heap_bytes", "at its peak");
    put_size_if_set(out, stats, "live_bytes", "live");
    put_size_if_set(out, stats, "goal_bytes", "goal");
    put_size_if_set(out, stats, "limit_bytes", "limit");
    fputc('\n', out);
    if (number_at(stats, "cycles") > 0) {
        put_label(out, "Garbage");
        fprintf(out, "%s reclaimed, %s unreachable in the last cycle\n",
                size_at(stats, "reclaimed_bytes").text, size_at(stats, "unreachable_bytes").text);
        double cycles = number_at(stats, "cycles");
        put_label(out, "Floating");
        fprintf(out, "at most %s born and %s dirtied in the mean cycle\n",
                size_text(number_at(stats, "floating_bytes.born") / cycles).text,
                size_text(number_at(stats, "floating_bytes.dirtied") / cycles).text);
    }
    double false_verdicts = number_at(stats, "false_verdicts");
    double suspects = number_at(stats, "suspects");
    double bad_frees = number_at(stats, "bad_frees");
    if (false_verdicts + suspects + bad_frees > 0) {
        put_label(out, "Errors");
        fprintf(out, "%.0f false verdicts, %.0f suspects, %.0f bad frees\n", false_verdicts,
                suspects, bad_frees);
    }
}

static void put_parking(FILE *out, const json_t *stats)
{
    if (stats_show_parking(stats)) {
        put_label(out, "Parked");
        double uses = number_at(stats, "parked_uses");
        fprintf(out, "%s, %s of it evicted, %.0f use%s seen\n", size_at(stats, "parked_bytes").text,
                size_at(stats, "evicted_bytes").text, uses, uses == 1 ? "" : "s");
        put_label(out, "Store");
        fprintf(out, "%s on disk", size_at(stats, "store_bytes").text);
        put_count_if_any(out, stats, "pauses_by_kind.park", "of the pauses");
        fputc('\n', out);
    }
    put_text_if_any(out, "In RAM", COLOUR_YELLOW, string_at(stats, "store_fault"));
}

static void put_distribution(FILE *out, const char *label, const json_t *figures)
{
    static const char *const columns[] = {"p50", "p90", "p99", "p999", "max", "total"};
    fprintf(out, "%-16s%9.0f", label, number_at(figures, "count"));
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++) {
        bool known = number_at(figures, "count") > 0 && value_at(figures, columns[i]) != NULL;
        fprintf(out, "%9s", known ? time_at(figures, columns[i]).text : "-");
    }
    fputc('\n', out);
}

static void put_distributions(FILE *out, const json_t *stats)
{
    static const char *const rows[][2] = {
        {"Pauses", "pause_us"},
        {"  time to stop", "pause_parts_us.stop"},
        {"  roots", "pause_parts_us.roots"},
        {"  rescan", "pause_parts_us.rescan"},
        {"Faults, timed", "delay_us.fault"},
        {"Faults, estimate", "estimated_fault_us"},
        {"Assists", "delay_us.assist"},
        {"Memory waits", "delay_us.memory"},
    };
    fprintf(out, "\n%s%25s%9s%9s%9s%9s%9s%9s%s\n", colour(out, COLOUR_BOLD), "count", "p50", "p90",
            "p99", "p99.9", "max", "total", colour(out, COLOUR_RESET));
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        put_distribution(out, rows[i][0], value_at(stats, rows[i][1]));
}

static void put_histogram(FILE *out, const json_t *bands)
{
    size_t first = SIZE_MAX;
    size_t last = 0;
    double tallest = 0;
    for (size_t i = 0; i < json_array_size(bands); i++) {
        double count = number_at(json_array_get(bands, i), "count");
        if (count > 0) {
            first = first < i ? first : i;
            last = i;
            tallest = fmax(tallest, count);
        }
    }
    fprintf(out, "\n%s%-16s%9s%s\n", colour(out, COLOUR_BOLD), "Pauses up to", "count",
            colour(out, COLOUR_RESET));
    for (size_t i = first; i <= last; i++) {
        const json_t *band = json_array_get(bands, i);
        double count = number_at(band, "count");
        bool bounded = json_is_number(value_at(band, "up_to_us"));
        fprintf(out, "%12s%13.0f%s", bounded ? time_at(band, "up_to_us").text : "longer", count,
                count > 0 ? "  " : "");
        for (int mark = (int)ceil(count / tallest * BAR_WIDTH); mark > 0; mark--)
            fputc('#', out);
        fputc('\n', out);
    }
}

static void put_utilisation(FILE *out, const json_t *stats)
{
    static const char *const rows[][2] = {{"  pauses alone", "mmu"},
                                          {"  with timed delays", "mmu_with_delays"}};
    fprintf(out, "\n%s%-34s", colour(out, COLOUR_BOLD), "Minimum mutator utilisation over");
    for (size_t window = 0; window < HEADLINE_WINDOWS; window++)
        fprintf(out, "%9s", duration_text(headline_window_us[window]).text);
    fprintf(out, "%s\n", colour(out, COLOUR_RESET));
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        fprintf(out, "%-34s", rows[row][0]);
        for (size_t window = 0; window < HEADLINE_WINDOWS; window++)
            fprintf(out, "%8.1f%%",
                    100 * stats_utilisation(stats, rows[row][1], headline_window_us[window]));
        fputc('\n', out);
    }
}

void write_summary(FILE *out, const json_t *stats)
{
    put_title(out, stats);
    put_text_if_any(out, "Mode", COLOUR_RESET, string_at(stats, "mode"));
    put_cycles(out, stats);
    put_memory(out, stats);
    put_parking(out, stats);
    put_label(out, "Collector");
    fprintf(out, "%.1f%% of the CPU time (%s of %s)\n", 100 * stats_cpu_share(stats),
            time_at(stats, "collector_cpu_us").text, time_at(stats, "cpu_us").text);
    if (number_at(stats, "pause_us.count") > 0) {
        put_distributions(out, stats);
        put_histogram(out, value_at(stats, "pause_histogram"));
        put_utilisation(out, stats);
    }
    if (*string_at(stats, "advice") != '\0') {
        fputc('\n', out);
        put_untrusted(out, string_at(stats, "advice"));
        fputc('\n', out);
    }
}
