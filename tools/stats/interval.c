/* What adds up is a difference of the readings. The rest is worked out again from the timeline, by
 * the library's own code. */
#include "tools/stats/interval.h"

#include "scan/stats/stalls.h"
#include "scan/stats/tally.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"

#include <stdlib.h>
#include <string.h>

static json_int_t count_at(const json_t *object, const char *path)
{
    return json_integer_value(value_at(object, path));
}

static void lower_by(json_t *count, const json_t *earlier)
{
    json_int_t rest = json_integer_value(count) - json_integer_value(earlier);
    json_integer_set(count, rest > 0 ? rest : 0);
}

static void subtract_sums(json_t *figures, const json_t *earlier)
{
    lower_by(value_at(figures, "count"), value_at(earlier, "count"));
    lower_by(value_at(figures, "total"), value_at(earlier, "total"));
}

/* Returns the highest ceiling that still has a count. */
static json_int_t subtract_buckets(json_t *buckets, const json_t *earlier)
{
    /* A ceiling is capped at the maximum of its time, so a pair belongs to the first at or over it.
     */
    size_t old = 0;
    json_int_t highest_ns = 0;
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        json_t *pair = json_array_get(buckets, i);
        json_int_t ceiling_ns = json_integer_value(json_array_get(pair, 0));
        for (const json_t *old_pair; (old_pair = json_array_get(earlier, old)) != NULL &&
                                     json_integer_value(json_array_get(old_pair, 0)) <= ceiling_ns;
             old++)
            lower_by(json_array_get(pair, 1), json_array_get(old_pair, 1));
        if (json_integer_value(json_array_get(pair, 1)) > 0)
            highest_ns = ceiling_ns;
    }
    return highest_ns;
}

static void subtract(json_t *events, const json_t *before)
{
    json_t *stats = value_at(events, "stats");
    const json_t *earlier = value_at(before, "stats");
    for (size_t i = 0; i < DISTRIBUTIONS; i++) {
        json_t *figures = value_at(stats, distributions[i].figures);
        subtract_sums(figures, value_at(earlier, distributions[i].figures));
        json_t *buckets = value_at(events, distributions[i].buckets);
        json_int_t max_ns = subtract_buckets(buckets, value_at(before, distributions[i].buckets));
        json_integer_set(value_at(figures, "max"), (json_int_t)gl_nearest_us((uint64_t)max_ns));
    }
    subtract_sums(value_at(stats, "estimated_fault_us"), value_at(earlier, "estimated_fault_us"));
    for (size_t i = 0; i < GL_PAUSE_BANDS; i++)
        subtract_sums(json_array_get(value_at(stats, "pause_histogram"), i),
                      json_array_get(value_at(earlier, "pause_histogram"), i));
    for (size_t i = 0; i < GL_PAUSE_KINDS; i++)
        lower_by(value_at(value_at(stats, "pauses_by_kind"), gl_pause_kind_names[i]),
                 value_at(value_at(earlier, "pauses_by_kind"), gl_pause_kind_names[i]));
    lower_by(value_at(stats, "overruns"), value_at(earlier, "overruns"));
}

static uint64_t end_of(const json_t *span)
{
    return (uint64_t)count_at(span, "start_ns") + (uint64_t)count_at(span, "total_ns");
}

/* Drops what `before` held, which is all up to its last. Returns false if that has been
 * overwritten, and so perhaps what followed it. */
static bool drop_seen(json_t *events, const json_t *before, const char *key, size_t capacity)
{
    const json_t *spans = value_at(events, key), *earlier = value_at(before, key);
    const json_t *last = json_array_get(earlier, json_array_size(earlier) - 1);
    size_t first = json_array_size(spans);
    while (first > 0 && !json_equal(json_array_get(spans, first - 1), last))
        first--;
    /* A few of a full ring may be left out, as they were being overwritten. */
    bool whole = first > 0 || json_array_size(spans) < capacity / 8 * 7;
    json_t *rest = must(json_array());
    for (size_t i = first; i < json_array_size(spans); i++)
        json_array_append(rest, json_array_get(spans, i));
    json_object_set_new(events, key, rest);
    return whole;
}

struct replay {
    struct gl_stall_runs runs;
    struct gl_stall longest_pause;
    struct gl_utilisation utilisation;
};

static unsigned kind_of(const json_t *span, const char *const *names, unsigned count)
{
    while (count > 1 && strcmp(names[count - 1], string_at(span, "kind")) != 0)
        count--;
    return count - 1;
}

static void replay_pause(struct replay *replay, const json_t *span)
{
    struct gl_pause_record pause = {.kind = kind_of(span, gl_pause_kind_names, GL_PAUSE_KINDS),
                                    .start_ns = (uint64_t)count_at(span, "start_ns"),
                                    .stop_ns = (uint64_t)count_at(span, "stop_ns"),
                                    .roots_ns = (uint64_t)count_at(span, "roots_ns"),
                                    .rescan_ns = (uint64_t)count_at(span, "rescan_ns"),
                                    .total_ns = (uint64_t)count_at(span, "total_ns")};
    gl_utilisation_add_pause(&replay->utilisation, pause.start_ns, pause.total_ns);
    gl_stall_runs_add(&replay->runs, gl_stall_of_pause(&pause));
    if (pause.total_ns > gl_stall_length_ns(&replay->longest_pause))
        replay->longest_pause = gl_stall_of_pause(&pause);
}

static void replay_delay(struct replay *replay, const json_t *span)
{
    uint64_t start_ns = (uint64_t)count_at(span, "start_ns");
    uint64_t total_ns = (uint64_t)count_at(span, "total_ns");
    gl_utilisation_add_delay(&replay->utilisation, start_ns, total_ns);
    gl_stall_runs_add(
        &replay->runs,
        gl_stall_of_delay(kind_of(span, gl_delay_names, GL_DELAY_KINDS), start_ns, total_ns));
}

static void replay_timeline(struct replay *replay, const json_t *pauses, const json_t *delays)
{
    size_t next = 0;
    for (size_t i = 0; i <= json_array_size(pauses); i++) {
        const json_t *pause = json_array_get(pauses, i);
        while (next < json_array_size(delays) &&
               (pause == NULL || end_of(json_array_get(delays, next)) < end_of(pause)))
            replay_delay(replay, json_array_get(delays, next++));
        if (pause != NULL)
            replay_pause(replay, pause);
    }
}

static void set_stall(json_t *stats, const char *key, const struct gl_stall *stall)
{
    char text[1024];
    struct gl_json json = {.buffer = text, .size = sizeof text, .fd = -1};
    gl_stall_put_json(&json, NULL, stall, 0);
    json_object_set_new(stats, key, json_loadb(text, json.length, 0, NULL));
}

static void set_utilisation(json_t *curve, size_t window, uint64_t millionths)
{
    json_object_set_new(json_array_get(curve, window), "utilisation",
                        json_real((double)millionths / 1e6));
}

bool interval_narrow(json_t *events, const json_t *before)
{
    subtract(events, before);
    bool whole = drop_seen(events, before, "pauses", GL_KEPT_PAUSES);
    whole &= drop_seen(events, before, "delays", GL_KEPT_DELAYS);
    struct replay *replay = must(calloc(1, sizeof *replay));
    replay_timeline(replay, value_at(events, "pauses"), value_at(events, "delays"));

    json_t *stats = value_at(events, "stats");
    json_int_t from_us = count_at(before, "stats.elapsed_us");
    json_int_t duration_us = count_at(stats, "elapsed_us") - from_us;
    json_object_set_new(stats, "warmup_us", json_integer(from_us));
    json_object_set_new(stats, "duration_us", json_integer(duration_us));
    set_stall(stats, "longest_stall", &replay->runs.longest);
    set_stall(stats, "longest_pause", &replay->longest_pause);
    if (whole) /* exact, where the bucket's ceiling is not */
        json_integer_set(value_at(stats, "pause_us.max"),
                         count_at(stats, "longest_pause.length_us"));
    uint64_t duration_ns = (uint64_t)duration_us * GL_US;
    for (size_t i = 0; i < GL_WINDOWS; i++)
        set_utilisation(value_at(stats, "mmu"), i,
                        gl_utilisation_of_pauses(&replay->utilisation, i, duration_ns));
    for (size_t i = 0; i < GL_DELAY_WINDOWS; i++)
        set_utilisation(value_at(stats, "mmu_with_delays"), i,
                        gl_utilisation_with_delays(&replay->utilisation, i, duration_ns));
    free(replay);
    return whole;
}
