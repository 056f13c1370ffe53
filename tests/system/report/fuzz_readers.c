/* Feeds any bytes to every reader, and what they accept to every writer. A report that was accepted
 * must also be readable from its own JSON. Link with fuzz_seeded.c, or with libFuzzer. */
#include "tests/system/report/fuzz_readers.h"

#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/comparison.h"
#include "tools/report/frames.h"
#include "tools/report/merger.h"
#include "tools/report/suppressions.h"

#include <stdlib.h>
#include <string.h>

size_t fuzz_accepted;

static struct bytes written(void (*write)(FILE *, const struct report *),
                            const struct report *report)
{
    struct bytes output = {0};
    FILE *stream = must(open_memstream(&output.data, &output.size));
    write(stream, report);
    fclose(stream);
    return output;
}

static struct report *from_json(struct bytes text, struct problem *problem)
{
    json_t *root = parse_saved(text, problem);
    struct report *report = root != NULL ? read_json(json_array_get(root, 0), problem) : NULL;
    json_decref(root);
    return report;
}

static void expect(bool holds, const char *what)
{
    if (!holds) {
        notice("%s", what);
        abort();
    }
}

static void check_text(const struct report *report)
{
    struct bytes text = written(write_text, report);
    for (size_t i = 0; i < text.size; i++)
        expect((unsigned char)text.data[i] >= ' ' || text.data[i] == '\n', "a control character");
    free(text.data);
}

static void check_round_trip(const struct report *report)
{
    struct problem problem = {""};
    struct bytes json = written(write_json, report);
    struct report *again = from_json(json, &problem);
    expect(again != NULL, problem.text);
    expect(memcmp(&again->total.amount, &report->total.amount, sizeof(struct gl_amount)) == 0,
           "the totals changed");
    expect(strcmp(again->program, report->program) == 0 &&
               again->stack_count <= report->stack_count &&
               again->entry_count <= report->entry_count,
           "the content changed");
    report_free(again);
    free(json.data);
}

/* Merged with itself, and then compared with itself. */
static void check_combined(const struct report *report)
{
    struct merger merger = {.report = report_new(report->kind)};
    merger_add(&merger, report);
    merger_add(&merger, report);
    struct report *merged = merger_end(&merger);
    report_compare(merged, report, false);
    report_finish(merged, BY_GROWTH);
    check_text(merged);
    check_round_trip(merged);
    report_free(merged);
}

static void exercise(struct report *report, const struct problem *problem)
{
    if (report == NULL) {
        expect(*problem->text != '\0', "a refusal without a cause");
        return;
    }
    fuzz_accepted++;
    char rules[] = "leak:^pair*up$\nleak:libc\n{\nx\nMemcheck:Leak\n...\nfun:name_*\nsrc:*:1\n}";
    struct suppressions list = {0};
    struct problem fault;
    expect(suppressions_parse(&list, (struct bytes){rules, strlen(rules)}, &fault), "bad rules");
    suppressions_apply_own(report);
    suppressions_apply(&list, report);
    suppressions_free(&list);
    check_combined(report);
    report_finish(report, (enum measure)(report->pid % MEASURES));
    check_text(report);
    check_round_trip(report);
    for (const struct report_format *format = report_formats; format->name != NULL; format++)
        free(written(format->write, report).data);
    report_free(report);
}

static void exercise_suppressions(struct bytes input)
{
    struct problem problem;
    struct suppressions list = {0};
    if (suppressions_parse(&list, input, &problem)) {
        fuzz_accepted++;
        for (size_t i = 0; i < list.count; i++) {
            const char *pattern = list.rules[i].name;
            bool plain = strpbrk(pattern, "^$") == NULL;
            expect(lsan_matches_text(pattern, pattern) || !plain, "a pattern misses itself");
            lsan_matches_text(pattern, list.rules[0].name);
            free(name_shortened(pattern));
        }
    }
    suppressions_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(char *)data, size};
    struct symbols *symbols = symbols_new((struct search){0});
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        struct problem problem = {""};
        exercise(read_raw(input, kind, symbols, &problem), &problem);
    }
    symbols_free(symbols);
    struct problem problem = {""};
    exercise(from_json(input, &problem), &problem);
    exercise_suppressions(input);
    return 0;
}
