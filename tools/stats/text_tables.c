/* text_tables.c - text with a row for each run, each process or each reading. */
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/render.h"
#include "tools/stats/units.h"

#include <math.h>
#include <string.h>

static void put_heading(FILE *out, const char *first, int first_width, const char *const *others)
{
    fprintf(out, "%s%*s", colour(out, COLOUR_BOLD), first_width, first);
    for (; *others != NULL; others++)
        fprintf(out, " %9s", *others);
    fputs(colour(out, COLOUR_RESET), out);
}

#define PUT_HEADING(out, first, first_width, ...) \
    put_heading(out, first, first_width, (const char *const[]){__VA_ARGS__, NULL})

static void put_count(FILE *out, double count)
{
    fprintf(out, " %9.0f", count);
}

static void put_size(FILE *out, double bytes)
{
    fprintf(out, " %9s", size_text(bytes).text);
}

/* A saved document may be older than the figure. */
static void put_size_if_known(FILE *out, const json_t *stats, const char *path)
{
    bool known = json_is_number(value_at(stats, path));
    fprintf(out, " %9s", known ? size_text(number_at(stats, path)).text : "-");
}

static void put_store_fault(FILE *out, const json_t *stats)
{
    fputs("leaked memory stays in RAM: ", out);
    put_untrusted(out, string_at(stats, "store_fault"));
}

static void put_time(FILE *out, double duration_us)
{
    fprintf(out, " %9s", duration_text(duration_us).text);
}

static void put_share(FILE *out, double share)
{
    fprintf(out, " %8.1f%%", 100 * share);
}

static void put_ratio(FILE *out, const json_t *run, const json_t *baseline, const char *path)
{
    fprintf(out, " %8.2fx", number_at(run, path) / fmax(number_at(baseline, path), 1));
}

static void put_run(FILE *out, const json_t *run, const json_t *baseline, int name_width,
                    bool with_stall)
{
    const char *setting = string_at(run, "setting");
    put_untrusted(out, setting);
    fprintf(out, "%*s", name_width - (int)strlen(setting), "");
    put_time(out, number_at(run, "wall_us"));
    put_ratio(out, run, baseline, "wall_us");
    put_ratio(out, run, baseline, "cpu_us");
    put_size(out, number_at(run, "peak_resident_bytes"));
    const json_t *stats = value_at(run, "stats");
    if (json_is_object(stats)) {
        put_count(out, number_at(stats, "cycles"));
        if (with_stall)
            put_time(out, number_at(stats, "longest_stall.length_us"));
        put_time(out, number_at(stats, "pause_us.p50"));
        put_time(out, number_at(stats, "pause_us.p99"));
        put_time(out, number_at(stats, "pause_us.max"));
        put_time(out, stats_delay_us(stats));
        put_share(out, stats_utilisation(stats, "mmu_with_delays", 1e4));
    }
    fputc('\n', out);
}

static void begin_note(FILE *out, const json_t *run)
{
    put_untrusted(out, string_at(run, "setting"));
    fputs(": ", out);
}

static void note_other_barriers(FILE *out, const json_t *run)
{
    const char *setting = string_at(run, "setting");
    if (strncmp(setting, "barrier=", strlen("barrier=")) != 0)
        return;
    const char *barrier = NULL;
    json_t *count = NULL;
    json_object_foreach(value_at(run, "stats.cycles_by_barrier"), barrier, count)
    {
        if (json_number_value(count) == 0 || strcmp(barrier, setting + strlen("barrier=")) == 0)
            continue;
        begin_note(out, run);
        put_untrusted(out, barrier);
        fprintf(out, " served %.0f of the cycles.\n", json_number_value(count));
    }
}

/* Whatever would make a row mislead. */
static void put_notes(FILE *out, const json_t *run)
{
    if (number_at(run, "exit_status") != 0) {
        begin_note(out, run);
        fprintf(out, "the program's exit status was %.0f.\n", number_at(run, "exit_status"));
    }
    if (*string_at(run, "load.failure") != '\0') {
        begin_note(out, run);
        put_untrusted(out, string_at(run, "load.failure"));
        fputs(".\n", out);
    }
    if (number_at(run, "stats.abandoned_cycles") > 0) {
        begin_note(out, run);
        fprintf(out, "abandoned %.0f of the cycles: ", number_at(run, "stats.abandoned_cycles"));
        put_untrusted(out, string_at(run, "stats.last_abandoned"));
        fputs(".\n", out);
    }
    if (*string_at(run, "stats.store_fault") != '\0') {
        begin_note(out, run);
        put_store_fault(out, value_at(run, "stats"));
        fputs(".\n", out);
    }
    note_other_barriers(out, run);
}

void write_comparison(FILE *out, const json_t *comparison)
{
    const json_t *runs = value_at(comparison, "runs");
    int name_width = 0;
    bool with_stall = false; /* Older files lack it. */
    for (size_t i = 0; i < json_array_size(runs); i++) {
        int width = (int)strlen(string_at(json_array_get(runs, i), "setting"));
        name_width = width > name_width ? width : name_width;
        with_stall |= value_at(json_array_get(runs, i), "stats.longest_stall") != NULL;
    }
    bool loaded = value_at(json_array_get(runs, 0), "load") != NULL;
    PUT_HEADING(out, "", name_width, loaded ? "load time" : "time", "vs glibc", "CPU", "peak RSS",
                "cycles");
    if (with_stall)
        PUT_HEADING(out, "", 0, "max stall");
    PUT_HEADING(out, "", 0, "pause p50", "p99", "max", "delays", "MMU 10 ms");
    fputc('\n', out);
    for (size_t i = 0; i < json_array_size(runs); i++)
        put_run(out, json_array_get(runs, i), json_array_get(runs, 0), name_width, with_stall);
    for (size_t i = 0; i < json_array_size(runs); i++)
        put_notes(out, json_array_get(runs, i));
    if (*string_at(comparison, "advice") != '\0') {
        put_untrusted(out, string_at(comparison, "advice"));
        fputc('\n', out);
    }
}

static void put_figures(FILE *out, const json_t *stats)
{
    put_time(out, number_at(stats, "elapsed_us"));
    put_size(out, number_at(stats, "heap_bytes"));
    put_size(out, number_at(stats, "reclaimed_bytes"));
    put_count(out, number_at(stats, "cycles"));
    put_time(out, number_at(stats, "pause_us.max"));
    put_size_if_known(out, stats, "parked_bytes");
    put_size_if_known(out, stats, "store_bytes");
}

static void put_process(FILE *out, const json_t *stats)
{
    fprintf(out, "%7.0f", number_at(stats, "pid"));
    put_figures(out, stats);
    const char *mode = *string_at(stats, "mode") != '\0' ? string_at(stats, "mode") : "-";
    fprintf(out, "%*s", strlen(mode) < 10 ? 10 - (int)strlen(mode) : 1, "");
    put_untrusted(out, mode);
    fputs("  ", out);
    put_untrusted(out, string_at(stats, *string_at(stats, "command") ? "command" : "program"));
    if (*string_at(stats, "halted") != '\0')
        fputs(" (halted)", out);
    if (*string_at(stats, "store_fault") != '\0') {
        fputs(" (", out);
        put_store_fault(out, stats);
        fputc(')', out);
    }
    fputc('\n', out);
}

void write_process_list(FILE *out, const json_t *document)
{
    const json_t *processes = value_at(document, "processes");
    const json_t *unchecked = value_at(document, "unchecked");
    for (size_t i = 0; i < json_array_size(unchecked); i++) {
        const json_t *row = json_array_get(unchecked, i);
        fprintf(out, "Not counted: process %.0f (", number_at(row, "pid"));
        put_untrusted(out, string_at(row, "program"));
        fputs("): ", out);
        put_untrusted(out, string_at(row, "reason"));
        fputs(".\n", out);
    }
    if (json_array_size(processes) == 0) {
        fputs("No process is running under gleaner with control=1.\n", out);
        return;
    }
    PUT_HEADING(out, "pid", 7, "uptime", "heap", "reclaimed", "cycles", "max pause", "parked",
                "store", "mode");
    fprintf(out, "  %sprogram%s\n", colour(out, COLOUR_BOLD), colour(out, COLOUR_RESET));
    for (size_t i = 0; i < json_array_size(processes); i++)
        put_process(out, json_array_get(processes, i));
    if (json_is_object(value_at(document, "total"))) {
        fprintf(out, "%7s", "total");
        put_figures(out, value_at(document, "total"));
        fputc('\n', out);
    }
}

static double growth_of(const json_t *stats, const json_t *before, const char *path)
{
    return number_at(stats, path) - number_at(before, path);
}

void write_watch_row(FILE *out, const json_t *stats, const json_t *before)
{
    if (before == NULL) {
        PUT_HEADING(out, "uptime", 9, "heap", "live", "cycles", "abandoned", "reclaimed", "paused",
                    "delayed", "collector", "parked", "store", "uses");
        fputc('\n', out);
    }
    if (growth_of(stats, before, "elapsed_us") < 0) /* An exec counts from zero again. */
        before = NULL;
    fprintf(out, "%8.1fs", number_at(stats, "elapsed_us") / 1e6);
    put_size(out, number_at(stats, "heap_bytes"));
    put_size(out, number_at(stats, "live_bytes"));
    put_count(out, growth_of(stats, before, "cycles"));
    put_count(out, growth_of(stats, before, "abandoned_cycles"));
    put_size(out, growth_of(stats, before, "reclaimed_bytes"));
    put_time(out, growth_of(stats, before, "pause_us.total"));
    put_time(out, stats_delay_us(stats) - stats_delay_us(before));
    put_share(out, fmin(1, growth_of(stats, before, "collector_cpu_us") /
                               fmax(growth_of(stats, before, "cpu_us"), 1)));
    put_size_if_known(out, stats, "parked_bytes");
    put_size_if_known(out, stats, "store_bytes");
    put_count(out, growth_of(stats, before, "parked_uses"));
    if (*string_at(stats, "store_fault") != '\0') {
        fputs("  ", out);
        put_store_fault(out, stats);
    }
    fputc('\n', out);
}
