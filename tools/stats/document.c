#include "tools/stats/document.h"

#include "tools/io/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const struct distribution distributions[DISTRIBUTIONS] = {
    {"buckets_ns.pause", "pause_us"},
    {"buckets_ns.stop", "pause_parts_us.stop"},
    {"buckets_ns.roots", "pause_parts_us.roots"},
    {"buckets_ns.rescan", "pause_parts_us.rescan"},
    {"buckets_ns.fault", "delay_us.fault"},
    {"buckets_ns.assist", "delay_us.assist"},
    {"buckets_ns.memory", "delay_us.memory"},
};

json_t *document_create(const char *kind)
{
    return must(json_pack("{si ss}", "version", DOCUMENT_VERSION, "kind", kind));
}

bool document_is(const json_t *document, const char *kind)
{
    return strcmp(string_at(document, "kind"), kind) == 0;
}

json_t *value_at(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    for (; path[length] == '.'; length = strcspn(path, ".")) {
        object = json_object_getn(object, path, length);
        path += length + 1;
    }
    return json_object_get(object, path);
}

double number_at(const json_t *object, const char *path)
{
    return json_number_value(value_at(object, path));
}

const char *string_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(value_at(object, path));
    return text != NULL ? text : "";
}

static bool has_counts(const json_t *object, const char *const *paths, struct problem *problem)
{
    for (; *paths != NULL; paths++) {
        const json_t *value = value_at(object, *paths);
        if (!json_is_integer(value) || json_integer_value(value) < 0)
            return complain(problem, "\"%s\" is missing or not a count", *paths);
    }
    return true;
}

#define HAS_COUNTS(object, problem, ...) \
    has_counts(object, (const char *const[]){__VA_ARGS__, NULL}, problem)

typedef bool checker(const json_t *value, struct problem *problem);

static bool check_each(const json_t *object, const char *key, checker *check,
                       struct problem *problem)
{
    const json_t *list = json_object_get(object, key);
    if (!json_is_array(list))
        return complain(problem, "\"%s\" is missing or not a list", key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!check(json_array_get(list, i), problem))
            return complain(problem, "%s[%zu]: %s", key, i, problem->text);
    return true;
}

static bool check_band(const json_t *band, struct problem *problem)
{
    return HAS_COUNTS(band, problem, "count");
}

static bool check_curve_point(const json_t *point, struct problem *problem)
{
    return HAS_COUNTS(point, problem, "window_us");
}

static bool check_stats(const json_t *stats, struct problem *problem)
{
    return HAS_COUNTS(stats, problem, "pid", "elapsed_us", "cycles", "abandoned_cycles",
                      "reclaimed_bytes", "collector_cpu_us", "pause_us.count", "pause_us.max",
                      "pause_parts_us.stop.count", "delay_us.fault.count") &&
           check_each(stats, "pause_histogram", check_band, problem) &&
           check_each(stats, "mmu", check_curve_point, problem) &&
           check_each(stats, "mmu_with_delays", check_curve_point, problem);
}

static bool check_cycle(const json_t *cycle, struct problem *problem)
{
    return HAS_COUNTS(cycle, problem, "start_ns", "marked_ns", "end_ns", "heap_start_bytes",
                      "heap_peak_bytes", "live_bytes", "reclaimed_bytes");
}

static bool check_span(const json_t *span, struct problem *problem)
{
    return HAS_COUNTS(span, problem, "start_ns", "total_ns");
}

static bool check_events(const json_t *events, struct problem *problem)
{
    return HAS_COUNTS(events, problem, "start_ns") &&
           check_stats(json_object_get(events, "stats"), problem) &&
           check_each(events, "cycles", check_cycle, problem) &&
           check_each(events, "pauses", check_span, problem) &&
           check_each(events, "delays", check_span, problem);
}

static bool check_run(const json_t *run, struct problem *problem)
{
    const json_t *stats = json_object_get(run, "stats");
    return HAS_COUNTS(run, problem, "wall_us", "cpu_us", "peak_resident_bytes", "exit_status") &&
           (json_is_null(stats) || check_stats(stats, problem));
}

bool document_check(json_t *document, const char *kind, struct problem *problem)
{
    if (!document_is(document, kind))
        return complain(problem, "its \"kind\" is not \"%s\"", kind);
    if (number_at(document, "version") != DOCUMENT_VERSION)
        return complain(problem, "it has version %g, and this gleaner reads version %d",
                        number_at(document, "version"), DOCUMENT_VERSION);
    if (document_is(document, "events"))
        return check_events(document, problem);
    if (document_is(document, "comparison"))
        return check_each(document, "runs", check_run, problem);
    if (document_is(document, "processes"))
        return check_each(document, "processes", check_stats, problem);
    if (document_is(document, "pauses") &&
        !check_each(document, "processes", check_events, problem))
        return false;
    return check_stats(document, problem);
}

json_t *document_parse(char *text, size_t size, const char *kind, struct problem *problem)
{
    if (text == NULL)
        return NULL;
    json_error_t error;
    json_t *document = json_loadb(text, size, 0, &error);
    free(text);
    if (document == NULL)
        complain(problem, "%s", error.text);
    else if (document_check(document, kind, problem))
        return document;
    json_decref(document);
    return NULL;
}

bool stats_show_parking(const json_t *stats)
{
    /* A run has the mode of its first process, which the others need not share. */
    return strcmp(string_at(stats, "mode"), "park") == 0 || number_at(stats, "parked_bytes") > 0 ||
           number_at(stats, "parked_uses") > 0;
}

double stats_delay_us(const json_t *stats)
{
    return number_at(stats, "delay_us.fault.total") + number_at(stats, "delay_us.assist.total") +
           number_at(stats, "delay_us.memory.total") + number_at(stats, "estimated_fault_us.total");
}

double stats_cpu_share(const json_t *stats)
{
    return number_at(stats, "collector_cpu_us") / fmax(number_at(stats, "cpu_us"), 1);
}

double stats_utilisation(const json_t *stats, const char *curve, double window_us)
{
    size_t index = 0;
    json_t *point = NULL;
    json_array_foreach(json_object_get(stats, curve), index, point)
    {
        if (number_at(point, "window_us") == window_us)
            return number_at(point, "utilisation");
    }
    return NAN;
}
