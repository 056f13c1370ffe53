/* text_summary.c - the stats of a process or of a run, as text. */
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/render.h"
#include "tools/stats/statistics.h"
#include "tools/stats/units.h"

#include <math.h>
#include <string.h>

enum { BAR_WIDTH = 40 };

static struct amount size_at(const json_t *stats, const char *path)
{
    return size_text(number_at(stats, path));
}

static struct amount time_at(const json_t *stats, const char *path)
{
    return duration_text(number_at(stats, path));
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

static void open_cycles(FILE *out, const json_t *stats)
{
    fprintf(out, "%.0f", number_at(stats, "cycles"));
    put_breakdown(out, value_at(stats, "cycles_by_barrier"));
}

static void open_abandoned(FILE *out, const json_t *stats)
{
    fprintf(out, "%s%.0f", colour(out, COLOUR_YELLOW), number_at(stats, "abandoned_cycles"));
    put_breakdown(out, value_at(stats, "abandoned_by_reason"));
    fputs(colour(out, COLOUR_RESET), out);
}

static void open_heap(FILE *out, const json_t *stats)
{
    fputs(size_at(stats, "heap_bytes").text, out);
}

static void open_floating(FILE *out, const json_t *stats)
{
    double cycles = number_at(stats, "cycles");
    fprintf(out, "at most %s born and %s dirtied in the mean cycle",
            size_text(number_at(stats, "floating_bytes.born") / cycles).text,
            size_text(number_at(stats, "floating_bytes.dirtied") / cycles).text);
}

static void open_parked(FILE *out, const json_t *stats)
{
    double uses = number_at(stats, "parked_uses");
    fprintf(out, "%s, %s of it evicted, %.0f use%s seen", size_at(stats, "parked_bytes").text,
            size_at(stats, "evicted_bytes").text, uses, uses == 1 ? "" : "s");
}

static void open_store(FILE *out, const json_t *stats)
{
    fprintf(out, "%s on disk", size_at(stats, "store_bytes").text);
    double pauses = number_at(stats, "pauses_by_kind.park");
    if (pauses > 0)
        fprintf(out, ", %.0f of the pauses", pauses);
}

static void open_collector(FILE *out, const json_t *stats)
{
    fprintf(out, "%.1f%% of the CPU time (%s of %s)", 100 * stats_cpu_share(stats),
            time_at(stats, "collector_cpu_us").text, time_at(stats, "cpu_us").text);
}

static bool always(const json_t *stats)
{
    (void)stats;
    return true;
}

static bool any_completed(const json_t *stats)
{
    return number_at(stats, "cycles") > 0;
}

static bool any_abandoned(const json_t *stats)
{
    return number_at(stats, "abandoned_cycles") > 0;
}

/* A line is its label, its opening, and the phrases of the statistics that name it. After an
 * opening, a number that is 0 is left out. */
static const struct line {
    const char *label;
    bool (*shown)(const json_t *stats); /* or else when one of its statistics is set */
    void (*open)(FILE *out, const json_t *stats);
    enum colour text_colour;
} lines[SUMMARY_LINES] = {
    [LINE_MODE] = {.label = "Mode"},
    [LINE_CYCLES] = {"Cycles", always, .open = open_cycles},
    [LINE_ABANDONED] = {"Abandoned", any_abandoned, .open = open_abandoned},
    [LINE_HALTED] = {"Halted", .text_colour = COLOUR_RED},
    [LINE_HEAP] = {"Heap", always, .open = open_heap},
    [LINE_GARBAGE] = {"Garbage", .shown = any_completed},
    [LINE_FLOATING] = {"Floating", any_completed, .open = open_floating},
    [LINE_ERRORS] = {.label = "Errors"},
    [LINE_PARKED] = {"Parked", stats_show_parking, .open = open_parked},
    [LINE_STORE] = {"Store", stats_show_parking, .open = open_store},
    [LINE_IN_RAM] = {"In RAM", .text_colour = COLOUR_YELLOW},
    [LINE_COLLECTOR] = {"Collector", always, .open = open_collector},
};

static bool is_set(const struct statistic *statistic, const json_t *stats)
{
    return statistic->phrase != NULL ? number_at(stats, statistic->key) > 0
                                     : *string_at(stats, statistic->key) != '\0';
}

static bool is_shown(enum summary_line line, const json_t *stats)
{
    if (lines[line].shown != NULL)
        return lines[line].shown(stats);
    const struct statistic *statistic = NULL;
    for (size_t i = 0; (statistic = statistic_at(i)) != NULL; i++)
        if (statistic->line == line && is_set(statistic, stats))
            return true;
    return false;
}

static void put_phrase(FILE *out, const struct statistic *statistic, const json_t *stats)
{
    const char *key = statistic->key;
    const char *suffix = strrchr(key, '_') ?: "";
    if (statistic->phrase == NULL) {
        fputs(colour(out, lines[statistic->line].text_colour), out);
        put_untrusted(out, string_at(stats, key));
        fputs(colour(out, COLOUR_RESET), out);
    } else if (strcmp(suffix, "_bytes") == 0) {
        fprintf(out, "%s %s", size_at(stats, key).text, statistic->phrase);
    } else if (strcmp(suffix, "_us") == 0) {
        fprintf(out, "%s %s", time_at(stats, key).text, statistic->phrase);
    } else {
        fprintf(out, "%.0f %s", number_at(stats, key), statistic->phrase);
    }
}

static void put_line(FILE *out, enum summary_line line, const json_t *stats)
{
    fprintf(out, "%s%-11s%s", colour(out, COLOUR_BOLD), lines[line].label,
            colour(out, COLOUR_RESET));
    bool opened = lines[line].open != NULL;
    if (opened)
        lines[line].open(out, stats);
    const char *separator = opened ? ", " : "";
    const struct statistic *statistic = NULL;
    for (size_t i = 0; (statistic = statistic_at(i)) != NULL; i++) {
        if (statistic->line != line || (opened && !is_set(statistic, stats)))
            continue;
        fputs(separator, out);
        put_phrase(out, statistic, stats);
        separator = ", ";
    }
    fputc('\n', out);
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
    write_lead(out, stats);
    for (enum summary_line line = LINE_NONE + 1; line < SUMMARY_LINES; line++)
        if (is_shown(line, stats))
            put_line(out, line, stats);
    bool paused = number_at(stats, "pause_us.count") > 0;
    if (paused || number_at(stats, "longest_stall.length_us") > 0) {
        put_distributions(out, stats);
        if (paused)
            put_histogram(out, value_at(stats, "pause_histogram"));
        put_utilisation(out, stats);
    }
    if (*string_at(stats, "unfinished") != '\0') {
        fputc('\n', out);
        put_untrusted(out, string_at(stats, "unfinished"));
        fputc('\n', out);
    }
    if (*string_at(stats, "advice") != '\0') {
        fputc('\n', out);
        put_untrusted(out, string_at(stats, "advice"));
        fputc('\n', out);
    }
}
