#include "tools/stats/merge.h"

#include "scan/stats/histogram.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/remedies.h"
#include "tools/stats/statistics.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A build starts thousands of processes. All count in the figures; these keep their timelines. */
enum { TIMELINES_MAX = 16 };

struct merge {
    json_t *total, *timelines;
    json_int_t processes;
    struct gl_histogram pooled[DISTRIBUTIONS];
};

struct merge *merge_begin(void)
{
    struct merge *merge = must(calloc(1, sizeof *merge));
    merge->timelines = must(json_array());
    return merge;
}

static enum merge_rule rule_for(const char *key)
{
    const struct statistic *statistic = statistic_named(key);
    if (statistic != NULL)
        return statistic->merge;
    /* The rest are fields of a distribution, a histogram's band or a curve's point. */
    if (strcmp(key, "up_to_us") == 0 || strcmp(key, "window_us") == 0)
        return MERGE_FIRST;
    for (size_t i = 0; i < GL_PERCENTILES; i++)
        if (strcmp(key, gl_percentiles[i].key) == 0)
            return MERGE_HIGHEST;
    return strcmp(key, "max") == 0 ? MERGE_HIGHEST : MERGE_SUM;
}

static json_int_t combine_counts(const char *key, json_int_t total, json_int_t more)
{
    enum merge_rule rule = rule_for(key);
    if (rule == MERGE_FIRST)
        return total;
    if (rule == MERGE_HIGHEST)
        return total > more ? total : more;
    json_int_t sum = 0;
    return __builtin_add_overflow(total, more, &sum) ? INT64_MAX : sum;
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth */
static void combine(const char *key, json_t *total, json_t *more)
{
    if (json_is_integer(total)) {
        json_integer_set(total,
                         combine_counts(key, json_integer_value(total), json_integer_value(more)));
    } else if (json_is_real(total)) { /* Only utilisations are fractions. */
        json_real_set(total, fmin(json_real_value(total), json_number_value(more)));
    } else if (json_is_array(total)) {
        for (size_t i = 0; i < json_array_size(total); i++)
            combine(key, json_array_get(total, i), json_array_get(more, i));
    } else if (json_is_object(total)) {
        json_t *value = NULL;
        json_object_foreach(more, key, value)
        {
            json_t *so_far = json_object_get(total, key);
            if (so_far == NULL || json_is_null(so_far))
                json_object_set_new(total, key, json_deep_copy(value));
            else if (rule_for(key) != MERGE_LONGEST)
                combine(key, so_far, value);
        }
    }
}

static void keep_longest(json_t *total, const json_t *stats)
{
    const struct statistic *row = NULL;
    for (size_t i = 0; (row = statistic_at(i)) != NULL; i++) {
        const json_t *stall = json_object_get(stats, row->key);
        const json_t *kept = json_object_get(total, row->key);
        if (row->merge != MERGE_LONGEST || !json_is_object(stall) ||
            (value_at(kept, "pid") &&
             number_at(kept, "length_us") >= number_at(stall, "length_us")))
            continue;
        json_t *copy = must(json_deep_copy(stall));
        json_object_set_new(copy, "pid", json_deep_copy(value_at(stats, "pid")));
        json_object_set_new(total, row->key, copy);
    }
}

json_t *stats_total(const json_t *processes)
{
    json_t *total = json_deep_copy(json_array_get(processes, 0));
    for (size_t i = 0; i < json_array_size(processes); i++) {
        if (i > 0)
            combine("", total, json_array_get(processes, i));
        keep_longest(total, json_array_get(processes, i));
    }
    /* Those of a run follow each other, but a tree's take their memory side by side. */
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(total, key, value)
    {
        if (!json_is_integer(value) || fnmatch("*_bytes", key, 0) != 0)
            continue;
        json_int_t sum = 0;
        for (size_t i = 0; i < json_array_size(processes); i++)
            sum = combine_counts(
                "", sum, json_integer_value(json_object_get(json_array_get(processes, i), key)));
        json_integer_set(value, sum);
    }
    return total;
}

static void pool_buckets(struct gl_histogram *pooled, const json_t *buckets)
{
    size_t index = 0;
    json_t *pair = NULL;
    json_array_foreach(buckets, index, pair)
    {
        gl_histogram_add_times(pooled, (uint64_t)json_integer_value(json_array_get(pair, 0)),
                               (uint64_t)json_integer_value(json_array_get(pair, 1)));
    }
}

static double stalled_us(const json_t *events)
{
    return number_at(events, "stats.longest_stall.length_us");
}

/* Keeps the first process, and after it those with the longest stalls. */
static void keep_timeline(json_t *timelines, json_t *events)
{
    size_t place = json_array_size(timelines);
    if (place > 0 && number_at(events, "stats.pause_us.count") == 0)
        return;
    while (place > 1 && stalled_us(json_array_get(timelines, place - 1)) < stalled_us(events))
        place--;
    json_array_insert(timelines, place, events);
    json_array_remove(timelines, TIMELINES_MAX);
}

void merge_add(struct merge *merge, json_t *events)
{
    json_t *stats = json_object_get(events, "stats");
    if (merge->processes++ == 0)
        merge->total = must(json_deep_copy(stats));
    else
        combine("", merge->total, stats);
    keep_longest(merge->total, stats);
    for (size_t i = 0; i < DISTRIBUTIONS; i++)
        pool_buckets(&merge->pooled[i], value_at(events, distributions[i].buckets));
    keep_timeline(merge->timelines, events);
    json_decref(events);
}

static void set_percentiles(json_t *figures, const struct gl_histogram *pooled)
{
    for (size_t i = 0; i < GL_PERCENTILES; i++) {
        uint64_t duration_ns = gl_histogram_percentile(pooled, gl_percentiles[i].per_mille);
        json_object_set_new(figures, gl_percentiles[i].key,
                            json_integer((json_int_t)gl_nearest_us(duration_ns)));
    }
}

json_t *merge_end(struct merge *merge)
{
    json_t *total = merge->total;
    if (total != NULL) {
        for (size_t i = 0; i < DISTRIBUTIONS; i++)
            set_percentiles(value_at(total, distributions[i].figures), &merge->pooled[i]);
        json_object_set_new(total, "kind", json_string("pauses"));
        json_object_set_new(total, "process_count", json_integer(merge->processes));
        json_object_set(total, "processes", merge->timelines);
        if (value_at(total, "longest_stall") != NULL)
            json_object_set_new(total, "remedies", remedies_of(total));
    }
    json_decref(merge->timelines);
    free(merge);
    return total;
}
