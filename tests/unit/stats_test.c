#include "scan/os/log.h"
#include "scan/stats/tally.h"

#include <check.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct gl_options options = {.events = "events"};
static struct gl_gauges gauges = {.heap_bytes = 7, .goal_bytes = 9, .limit_bytes = GL_OFF};

static void start(void)
{
    gl_stats_start(&options);
}

static uint64_t random_below(uint64_t bound)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (uint64_t)(erand48(seed) * (double)bound);
}

static const char *summary_of(const char *program)
{
    static char text[GL_STATS_JSON_MAX];
    size_t length = gl_stats_json(&gauges, program, text, sizeof text);
    ck_assert_str_eq(text + length - 2, "}\n");
    return text;
}

static void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "no %s in %.1500s", part, text);
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    size_t length = strlen(part);
    for (; *text; text++)
        count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}

static const char *contents_of(FILE *file)
{
    static char text[8 * GL_MIB];
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
    return text;
}

static const char *events_file(void)
{
    FILE *file = tmpfile();
    ck_assert(gl_stats_write_events(&gauges, "program", fileno(file)));
    return contents_of(file);
}

static void pause_at(enum gl_pause_kind kind, uint64_t offset_ns, uint64_t total_ns)
{
    struct gl_pause_record pause = {
        .kind = kind, .start_ns = gl_run.start_ns + offset_ns, .total_ns = total_ns};
    gl_stats_pause_ending(&pause);
    gl_stats_pause(&pause);
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

START_TEST(percentiles_are_never_low_and_at_most_a_32nd_high)
{
    enum { SAMPLES = 1000 };
    static struct gl_histogram histogram;
    uint64_t samples[SAMPLES];
    ck_assert_uint_eq(gl_histogram_percentile(&histogram, 500), 0);
    for (size_t i = 0; i < SAMPLES; i++) {
        samples[i] = random_below(UINT64_C(2) << random_below(41));
        gl_histogram_add(&histogram, samples[i]);
    }
    qsort(samples, SAMPLES, sizeof *samples, by_value);
    for (unsigned rank = 1; rank <= SAMPLES; rank++) {
        uint64_t exact = samples[rank - 1];
        ck_assert_uint_ge(gl_histogram_percentile(&histogram, rank), exact);
        ck_assert_uint_le(gl_histogram_percentile(&histogram, rank), exact + exact / 32);
    }
    gl_histogram_add(&histogram, UINT64_C(1) << 60);
    ck_assert_uint_eq(gl_histogram_percentile(&histogram, 1000), UINT64_C(1) << 60);
}
END_TEST

static uint64_t lost_in(const struct gl_range *spans, size_t count, struct gl_range window)
{
    uint64_t lost_ns = 0;
    for (size_t i = 0; i < count; i++) {
        struct gl_range part = gl_range_clip(spans[i], window);
        lost_ns += gl_excess(part.end, part.start);
    }
    return lost_ns;
}

/* Tries the windows that start where a span does, which the code under test does not. */
static uint64_t most_lost(const struct gl_range *spans, size_t count, uint64_t window_ns)
{
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        struct gl_range window = {spans[i].start, spans[i].start + window_ns};
        most = gl_max(most, lost_in(spans, count, window));
    }
    return most;
}

START_TEST(utilisation_matches_a_search_of_every_window)
{
    enum { SPANS = 400 };
    static struct gl_utilisation paused;
    static struct gl_utilisation delayed;
    struct gl_range spans[SPANS];
    uint64_t scale_ns = 10 * GL_US << _i;
    uint64_t now_ns = 1000 * GL_SECOND;
    for (size_t i = 0; i < SPANS; i++) {
        uint64_t start_ns = now_ns + random_below(8 * scale_ns);
        now_ns = start_ns + random_below(scale_ns);
        spans[i] = (struct gl_range){start_ns, now_ns};
        gl_utilisation_add_pause(&paused, start_ns, now_ns - start_ns);
        gl_utilisation_add_delay(&delayed, start_ns, now_ns - start_ns);
    }
    for (size_t i = 0; i < GL_WINDOWS; i++)
        ck_assert_uint_eq(paused.most_paused_ns[i], most_lost(spans, SPANS, gl_window_ns[i]));
    for (size_t i = 0; i < GL_DELAY_WINDOWS; i++) {
        uint64_t exact = most_lost(spans, SPANS, gl_delay_window_ns[i]);
        ck_assert_uint_le(delayed.most_lost_ns[i], exact);
        ck_assert_uint_ge(delayed.most_lost_ns[i] + gl_delay_window_ns[i] / 20, exact);
    }
}
END_TEST

START_TEST(more_pauses_than_are_remembered_never_flatter)
{
    static struct gl_utilisation utilisation;
    for (uint64_t i = 0; i < 30000; i++)
        gl_utilisation_add_pause(&utilisation, GL_SECOND + i * 100 * GL_US, 10 * GL_US);
    ck_assert_uint_eq(gl_utilisation_of_pauses(&utilisation, 0, 3 * GL_SECOND), 900000);
    ck_assert_uint_le(gl_utilisation_of_pauses(&utilisation, GL_WINDOWS - 1, 3 * GL_SECOND),
                      900000);
}
END_TEST

START_TEST(a_short_run_is_judged_as_a_whole)
{
    pause_at(GL_PAUSE_FINAL, 0, 10 * GL_MS);
    ck_assert_uint_eq(gl_utilisation_of_pauses(&gl_tally.utilisation, GL_WINDOWS - 1, 40 * GL_MS),
                      750000);
}
END_TEST

START_TEST(figures_outlast_the_record)
{
    pause_at(GL_PAUSE_RETRY, 0, 50 * GL_MS);
    for (uint64_t i = 1; i < 200000; i++) /* Three weeks. */
        pause_at(GL_PAUSE_FINAL, i * 10 * GL_SECOND, 20 * GL_US);
    const char *events = events_file();
    assert_contains(events, "\"pause_us\": {\"count\": 200000, \"p50\": 20, \"p90\": 20, "
                            "\"p99\": 20, \"p999\": 20, \"max\": 50000, \"total\": 4049980}");
    assert_contains(events, "{\"up_to_us\": 20, \"count\": 199999}");
    assert_contains(events, "\"start_ns\": 1999990000000000");
    ck_assert_uint_eq(occurrences(events, "\"kind\": \"retry\""), 0);
    ck_assert_uint_eq(occurrences(events, "\"kind\": \"final\""), gl_run.pauses.capacity);
    ck_assert_uint_eq(gl_utilisation_of_pauses(&gl_tally.utilisation, 6, 1000 * GL_SECOND), 500000);
}
END_TEST

START_TEST(abandoned_cycles_are_counted_apart)
{
    gl_stats_cycle(&(struct gl_cycle_record){
        .barrier = GL_BARRIER_UFFD, .minor = true, .live_bytes = 5, .reclaimed_bytes = 11});
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "a thread did not stop"});
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "a thread did not stop"});
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "no maps"});
    const char *summary = summary_of("program");
    assert_contains(summary, "\"cycles\": 1, \"minor_cycles\": 1,");
    assert_contains(summary, "{\"mprotect\": 0, \"uffd\": 1, \"snapshot\": 0, \"none\": 0, "
                             "\"optimistic\": 0}");
    assert_contains(summary, "\"abandoned_cycles\": 3, \"last_abandoned\": \"no maps\"");
    assert_contains(summary, "{\"a thread did not stop\": 2, \"no maps\": 1}");
    assert_contains(summary, "\"limit_bytes\": null, \"live_bytes\": 5,");
    ck_assert_uint_eq(gl_stats_totals().reclaimed_bytes, 11);
}
END_TEST

START_TEST(the_summary_tells_what_is_parked)
{
    assert_contains(summary_of("program"), "\"store_fault\": null");
    options.mode = GL_MODE_PARK;
    gauges = (struct gl_gauges){.parked_bytes = 4,
                                .evicted_bytes = 3,
                                .store_bytes = 2,
                                .parked_uses = 1,
                                .store_fault = "the disk is full"};
    const char *summary = summary_of("program");
    assert_contains(summary, "\"mode\": \"park\"");
    assert_contains(summary, "\"parked_bytes\": 4, \"evicted_bytes\": 3, \"store_bytes\": 2, "
                             "\"parked_uses\": 1, \"store_fault\": \"the disk is full\"");
}
END_TEST

START_TEST(the_largest_summary_fits)
{
    static char texts[2 * GL_REASONS][1000];
    memset(&gl_tally, 0x7f, offsetof(struct gl_tally, last_abandoned));
    for (size_t i = 0; i < GL_COUNT(texts); i++) {
        memset(texts[i], '"', sizeof texts[i] - 1 - i);
        gl_stats_cycle(&(struct gl_cycle_record){.abandoned = texts[i]});
    }
    gauges.halted = gauges.store_fault = texts[0];
    const char *summary = summary_of(texts[0]);
    assert_contains(summary, "\"other reasons\": 17}");
    /* Leaves room for a hundred more figures to grow to their full length. */
    ck_assert_uint_lt(strlen(summary) + 100 * strlen("18446744073709551615"), GL_STATS_JSON_MAX);

    char small[32];
    ck_assert_uint_lt(gl_stats_json(&gauges, "program", small, sizeof small), sizeof small);
}
END_TEST

START_TEST(any_program_name_is_valid_json)
{
    assert_contains(summary_of("a\"\\\n\xc3\xa9\xf0\x9f\x8c\xbe"),
                    "\"a\\u0022\\u005c\\u000a\xc3\xa9\xf0\x9f\x8c\xbe\"");
    /* Overlong, a surrogate, past U+10FFFF, and cut short. */
    ck_assert_uint_eq(
        occurrences(summary_of("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82"), "\\ufffd"), 11);
}
END_TEST

enum { DELAYERS = 4, DELAYS_EACH = 20000 };

static void *delay_often(void *unused)
{
    for (uint64_t i = 0; i < DELAYS_EACH; i++)
        gl_stats_delay(GL_DELAY_STALL, gl_run.start_ns + i * GL_MS, 5 * GL_US);
    return unused;
}

START_TEST(delays_from_many_threads_all_count)
{
    pthread_t threads[DELAYERS];
    for (size_t i = 0; i < DELAYERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, delay_often, NULL), 0);
    const char *meanwhile = events_file();
    ck_assert_uint_eq(occurrences(meanwhile, "\"kind\": \"assist\""),
                      occurrences(meanwhile, "\"total_ns\": 5000}"));
    for (size_t i = 0; i < DELAYERS; i++)
        pthread_join(threads[i], NULL);
    assert_contains(summary_of("program"), "\"assist\": {\"count\": 80000, \"p50\": 5,");
    ck_assert_uint_eq(gl_tally.delays[GL_DELAY_STALL].total_ns, 400 * GL_MS);
}
END_TEST

static void assist_at(uint64_t offset_us, uint64_t total_us)
{
    gl_stats_delay(GL_DELAY_STALL, gl_run.start_ns + offset_us * GL_US, total_us * GL_US);
}

START_TEST(a_stall_runs_on_over_short_breaks_and_outlasts_the_record)
{
    assist_at(100, 300); /* before too long a break */
    assist_at(1401, 200);
    assist_at(1701, 200);
    pause_at(GL_PAUSE_PARK, 2400 * GL_US, 100 * GL_US); /* seems apart until its assist ends */
    assist_at(1901, 1000);
    for (uint64_t i = 0; i < GL_KEPT_DELAYS; i++)
        assist_at(10000 + 1000 * i, 500);
    const char *summary = summary_of("");
    assert_contains(summary, "\"longest_stall\": {\"start_us\": 1401, \"length_us\": 1500,");
    assert_contains(summary, "\"eviction\": 100, \"report\": 0, \"fault\": 0, \"assist\": 1400,");
    assert_contains(summary, "\"longest_pause\": {\"start_us\": 2400, \"length_us\": 100,");

    start(); /* as in a forked child */
    assist_at(2901, 7);
    assert_contains(summary_of(""), "\"longest_stall\": {\"start_us\": 2901, \"length_us\": 7,");
    assert_contains(summary_of(""), "\"longest_pause\": {\"start_us\": 0, \"length_us\": 0,");
}
END_TEST

START_TEST(a_long_break_is_passed_over_only_in_a_dense_stall)
{
    for (uint64_t i = 0; i < 100; i++)
        assist_at(1000 * i, 500);
    assert_contains(summary_of(""), "\"length_us\": 500,");
    assist_at(200000, 2000);
    assist_at(203000, 1000);
    assist_at(204400, 100); /* The breaks would be over a quarter. */
    assert_contains(summary_of(""),
                    "\"longest_stall\": {\"start_us\": 200000, \"length_us\": 4000,");
}
END_TEST

START_TEST(warmup_is_in_the_timeline_alone)
{
    options.warmup_ns = 10 * GL_MS;
    start();
    options.warmup_ns = 0;
    pause_at(GL_PAUSE_FINAL, 0, 5 * GL_MS);
    assist_at(5000, 4000);
    pause_at(GL_PAUSE_FINAL, 20 * GL_MS, 70 * GL_US);
    const char *events = events_file();
    assert_contains(events, "\"longest_stall\": {\"start_us\": 20000, \"length_us\": 70,");
    assert_contains(events, "\"pause_us\": {\"count\": 1,");
    assert_contains(events, "\"assist\": {\"count\": 0,");
    ck_assert_uint_eq(occurrences(events, "\"total_ns\""), 3);
}
END_TEST

START_TEST(a_forked_child_counts_from_zero)
{
    pause_at(GL_PAUSE_FINAL, 0, GL_MS);
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "why"});
    pid_t child = fork();
    if (child == 0) {
        start();
        pause_at(GL_PAUSE_START, 0, 3);
        const char *events = events_file();
        _exit(gl_stats_totals().pause_total_ns != 3 || strstr(events, "why") ||
              occurrences(events, "\"stop_ns\"") != 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(gl_stats_totals().pause_total_ns, GL_MS);
}
END_TEST

START_TEST(a_failed_write_is_reported)
{
    FILE *full = fopen("/dev/full", "we");
    ck_assert(!gl_stats_write_events(&gauges, "program", fileno(full)));
    ck_assert_int_eq(fclose(full), 0);
}
END_TEST

START_TEST(the_trace_line_splits_a_cycle)
{
    FILE *log = tmpfile();
    dup2(fileno(log), STDERR_FILENO);
    options.trace = true;
    pause_at(GL_PAUSE_REPORT, 0, 9 * GL_MS);
    pause_at(GL_PAUSE_START, 1500 * GL_MS, 30 * GL_US);
    pause_at(GL_PAUSE_RETRY, 1505 * GL_MS, 500 * GL_US);
    pause_at(GL_PAUSE_FINAL, 1509 * GL_MS, 120 * GL_US);
    gl_stats_delay(GL_DELAY_STALL, gl_run.start_ns, 2 * GL_MS);
    gl_stats_estimated_faults(100, 90 * GL_US);
    uint64_t start_ns = gl_run.start_ns + 1500 * GL_MS;
    struct gl_cycle_record cycle = {
        .barrier = GL_BARRIER_UFFD,
        .minor = true,
        .start_ns = start_ns,
        .marked_ns = start_ns + 10 * GL_MS,
        .end_ns = start_ns + 13 * GL_MS,
        .heap_start_bytes = 96 * GL_MIB,
        .heap_peak_bytes = 104 * GL_MIB + 512 * GL_KIB,
        .live_bytes = 48 * GL_MIB,
        .goal_bytes = GL_OFF,
        .threads = 4,
        .markers = 1,
    };
    gl_stats_cycle(&cycle);
    cycle.abandoned = "no maps";
    gl_stats_cycle(&cycle);

    const char *lines = contents_of(log);
    assert_contains(lines, "gleaner: gc 1 @1.500s 0%: 0.030+9.350+0.620+3.000 ms clock, 0.000 ms "
                           "cpu, 0.090/2.000/0.000 ms delay, 96.0->104.5->48.0 MB, no MB goal,");
    assert_contains(lines, "3 pauses, 0 rounds, 4/1 threads, uffd (growth, minor)\ngleaner: gc 2 ");
    assert_contains(lines, "0.000/0.000/0.000 ms delay, uffd (growth) abandoned: no maps\n");
}
END_TEST

START_TEST(only_a_cycle_that_parks_tells_what_is_parked)
{
    FILE *log = tmpfile();
    dup2(fileno(log), STDERR_FILENO);
    options.trace = true;
    options.mode = _i ? GL_MODE_PARK : GL_MODE_COLLECT;
    gl_stats_cycle(&(struct gl_cycle_record){.parked_bytes = 3 * GL_MIB, .evicted_bytes = GL_MIB});
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "no maps"});
    const char *events = strstr(events_file(), "\"buckets_ns\"");
    ck_assert_uint_eq(occurrences(events, "parked_bytes"), (size_t)_i);
    ck_assert_uint_eq(occurrences(events, "3145728, \"evicted_bytes\": 1048576,"), (size_t)_i);
    assert_contains(contents_of(log),
                    _i ? "(growth), 3.0 MB parked, 1.0 MB evicted\n" : "(growth)\n");
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("stats");
    tcase_add_checked_fixture(cases, start, NULL);
    tcase_add_test(cases, percentiles_are_never_low_and_at_most_a_32nd_high);
    tcase_add_loop_test(cases, utilisation_matches_a_search_of_every_window, 0, 14);
    tcase_add_test(cases, more_pauses_than_are_remembered_never_flatter);
    tcase_add_test(cases, a_short_run_is_judged_as_a_whole);
    tcase_add_test(cases, figures_outlast_the_record);
    tcase_add_test(cases, abandoned_cycles_are_counted_apart);
    tcase_add_test(cases, the_summary_tells_what_is_parked);
    tcase_add_test(cases, the_largest_summary_fits);
    tcase_add_test(cases, any_program_name_is_valid_json);
    tcase_add_test(cases, delays_from_many_threads_all_count);
    tcase_add_test(cases, a_stall_runs_on_over_short_breaks_and_outlasts_the_record);
    tcase_add_test(cases, a_long_break_is_passed_over_only_in_a_dense_stall);
    tcase_add_test(cases, warmup_is_in_the_timeline_alone);
    tcase_add_test(cases, a_forked_child_counts_from_zero);
    tcase_add_test(cases, a_failed_write_is_reported);
    tcase_add_test(cases, the_trace_line_splits_a_cycle);
    tcase_add_loop_test(cases, only_a_cycle_that_parks_tells_what_is_parked, 0, 2);

    Suite *suite = suite_create("stats");
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
