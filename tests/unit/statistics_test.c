/* Every row of statistics.def is documented, and reaches each output that it names. */
#include "scan/os/sys.h"
#include "scan/stats/stats.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"
#include "tools/stats/render.h"
#include "tools/stats/statistics.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

/* As the library writes them, with one cycle so that every line of the summary can appear. */
static json_t *library_stats(void)
{
    static struct gl_options options;
    static char text[GL_STATS_JSON_MAX];
    gl_stats_start(&options);
    gl_stats_cycle(&(struct gl_cycle_record){0});
    gl_stats_cycle(&(struct gl_cycle_record){.abandoned = "why"});
    gl_stats_json(&(struct gl_gauges){.halted = "why", .store_fault = "why"}, "program", text,
                  sizeof text);
    json_t *stats = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    ck_assert_ptr_nonnull(stats);
    return stats;
}

/* Takes over `part`. */
static void assert_output_has(json_t *stats, const char *format, char *part)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    measurement_write(out, stats, format);
    ck_assert_int_eq(fclose(out), 0);
    ck_assert_msg(strstr(text, part), "the %s output lacks '%s'", format, part);
    free(part);
    free(text);
}

START_TEST(is_documented)
{
    static char page[GL_MIB];
    FILE *file = fopen(MEASURING_PAGE, "re");
    ck_assert_ptr_nonnull(file);
    page[fread(page, 1, sizeof page - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
    char *section = strstr(page, "### Stats keys");
    ck_assert_ptr_nonnull(section);

    char *key = text_of("`%s`", statistic_at((size_t)_i)->key);
    bool found = false;
    for (char *line = strstr(section, "\n|"); !found && line[1] == '|';
         line = strchr(line + 1, '\n'))
        found = memmem(line + 2, strcspn(line + 2, "|"), key, strlen(key)) != NULL;
    ck_assert_msg(found, "%s is not in the table of stats keys in " MEASURING_PAGE, key);
    free(key);
}
END_TEST

START_TEST(is_in_the_outputs_that_it_names)
{
    const struct statistic *row = statistic_at((size_t)_i);
    json_t *stats = library_stats();
    json_t *value = json_object_get(stats, row->key);
    ck_assert_msg(value != NULL, "the JSON lacks %s", row->key);
    if (row->metric.name != NULL)
        assert_output_has(stats, "prometheus",
                          text_of("\ngleaner_%s%s{", row->metric.name,
                                  row->metric.form == METRIC_HISTOGRAM ? "_bucket" : ""));
    if (row->line != LINE_NONE && json_is_string(value)) {
        json_string_set(value, "a marker");
        assert_output_has(stats, "text", text_of(" a marker\n"));
    } else if (row->line != LINE_NONE || row->phrase != NULL) {
        ck_assert_msg(row->phrase != NULL, "%s needs a phrase", row->key);
        const char *suffix = strrchr(row->key, '_') ?: "";
        const char *unit = !strcmp(suffix, "_bytes") ? "B " : !strcmp(suffix, "_us") ? "us " : "";
        json_integer_set(value, 731);
        assert_output_has(stats, "text", text_of(" 731 %s%s", unit, row->phrase));
    }
    json_decref(stats);
}
END_TEST

START_TEST(merges_by_its_rule)
{
    static const json_int_t values[] = {3, 5, 4};
    static const json_int_t expected[] = {[MERGE_SUM] = 12, [MERGE_HIGHEST] = 5, [MERGE_FIRST] = 3};
    const struct statistic *row = statistic_at((size_t)_i);
    struct merge *merge = merge_begin();
    for (size_t i = 0; i < GL_COUNT(values); i++) {
        json_t *stats = library_stats();
        json_integer_set(json_object_get(stats, row->key), values[i]);
        merge_add(merge, json_pack("{so}", "stats", stats));
    }
    json_t *total = merge_end(merge);
    if (json_is_integer(value_at(total, row->key)))
        ck_assert_int_eq(json_integer_value(value_at(total, row->key)), expected[row->merge]);
    else
        ck_assert_msg(row->merge == MERGE_SUM || row->merge == MERGE_LONGEST,
                      "%s is no number, so its rule is unused", row->key);
    json_decref(total);
}
END_TEST

int main(void)
{
    int rows = 0;
    while (statistic_at((size_t)rows) != NULL)
        rows++;
    TCase *cases = tcase_create("statistics");
    tcase_add_loop_test(cases, is_documented, 0, rows);
    tcase_add_loop_test(cases, is_in_the_outputs_that_it_names, 0, rows);
    tcase_add_loop_test(cases, merges_by_its_rule, 0, rows);

    Suite *suite = suite_create("statistics");
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0 || rows == 0;
}
