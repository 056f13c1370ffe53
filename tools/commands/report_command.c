/* report_command.c - gleaner report. */
#include "tools/audit/audit_run.h"
#include "tools/commands/collect_command.h"
#include "tools/commands/gathering.h"
#include "tools/commands/saved.h"
#include "tools/doctor/doctor.h"
#include "tools/formats/growth.h"
#include "tools/formats/read.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"
#include "tools/stats/render.h"

#include <stdlib.h>
#include <string.h>

/* ---- Documents ---- */

enum { GROWTH_SHOWN = 10 };

/* Those that are no measurements. */
static void write_other(FILE *out, const struct presenter *presenter, const json_t *document)
{
    const char *format = presenter->arguments->format;
    if (strcmp(format, "json") == 0) {
        json_dumpf(document, out, 0);
        fputc('\n', out);
    } else if (strcmp(format, "html") == 0) {
        growth_write_html(out, document);
    } else if (document_is(document, "growth")) {
        growth_write_text(out, document,
                          presenter->top >= 0 ? (size_t)presenter->top : GROWTH_SHOWN);
    } else if (document_is(document, "audit")) {
        audit_write_saved(out, document);
    } else if (document_is(document, "doctor")) {
        doctor_write_text(out, document);
    } else {
        collection_write_text(out, document);
    }
}

static bool check_document(json_t *document, const char *format, struct problem *problem)
{
    if (is_measurement(document))
        return measurement_check(document, format, problem);
    bool draws = document_is(document, "growth");
    if (number_at(document, "version") != SAVED_VERSION)
        return complain(problem, "it has version %g, and this gleaner reads version %d",
                        number_at(document, "version"), SAVED_VERSION);
    if (strcmp(format, "text") != 0 && strcmp(format, "json") != 0 &&
        !(draws && strcmp(format, "html") == 0))
        return complain(problem, "a \"%s\" report has no %s form; its formats are text, json%s",
                        string_at(document, "kind"), format, draws ? ", html" : "");
    return true;
}

static bool are_all(const json_t *documents, const char *kind)
{
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (!document_is(json_array_get(documents, i), kind))
            return false;
    return true;
}

/* The files that the processes of one run wrote become one document. */
static json_t *combined(const json_t *documents)
{
    if (are_all(documents, "events")) {
        struct merge *merge = merge_begin();
        for (size_t i = 0; i < json_array_size(documents); i++)
            merge_add(merge, json_incref(json_array_get(documents, i)));
        return json_pack("[o]", merge_end(merge));
    }
    json_t *tree = document_create("processes");
    json_object_set_new(tree, "processes", json_deep_copy(documents));
    json_object_set_new(tree, "total", stats_total(documents));
    return json_pack("[o]", tree);
}

static void convert_documents(const struct presenter *presenter, json_t *documents, bool merging)
{
    const struct arguments *arguments = presenter->arguments;
    struct problem problem;
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (!check_document(json_array_get(documents, i), arguments->format, &problem))
            fail(EXIT_ERROR, "%s: %s", arguments->operands[0], problem.text);
    bool several = json_array_size(documents) > 1;
    bool combining =
        (several && are_all(documents, "events")) || (merging && are_all(documents, "stats"));
    if (several && !combining && strcmp(arguments->format, "text") != 0 &&
        strcmp(arguments->format, "json") != 0)
        fail(EXIT_ERROR, "%s: it holds several reports, and %s can show only one",
             arguments->operands[0], arguments->format);
    documents = combining ? combined(documents) : json_incref(documents);
    progress_clear();
    FILE *out = output_open(arguments);
    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_array_get(documents, i);
        fputs(i > 0 && strcmp(arguments->format, "text") == 0 ? "\n" : "", out);
        if (is_measurement(document))
            measurement_write(out, document, arguments->format);
        else
            write_other(out, presenter, document);
    }
    output_close(out);
    json_decref(documents);
}

/* ---- Reports by stack ---- */

static int convert_reports(struct presenter *presenter, struct saved *saved, bool merging)
{
    saved_check_format(presenter, saved->reports[0], presenter->arguments->operands[0]);
    struct gathering gathering;
    gathering_start(&gathering, presenter, saved->reports[0]->kind,
                    merging || (saved->report_count > 1 && presenter->format->separator == NULL));
    for (size_t i = 0; i < saved->report_count; i++) {
        if (saved->reports[i]->merged || gathering_admits(&gathering, saved->reports[i]->program)) {
            gathering_take(&gathering, saved->reports[i], gathering.checked_count > 0);
        } else {
            merger_pass_over(&gathering.merger, saved->reports[i]);
            report_free(saved->reports[i]);
        }
    }
    saved_add_unread(saved, gathering.merger.report);
    saved->report_count = 0;
    gathering_end(&gathering);
    return gathering.checked_count > 0 ? EXIT_SUCCESS : EXIT_ERROR;
}

struct drawing {
    const struct presenter *presenter;
    struct growth *growth;
};

static void add_point(void *context, struct report *report)
{
    const struct drawing *drawing = context;
    if (report->kind == REPORT_LEAKS)
        presenter_sift(drawing->presenter, report);
    if (is_chosen(drawing->presenter->arguments, report->program))
        growth_add(drawing->growth, report);
    report_free(report);
}

/* Fails unless some process has reports from two moments. */
static bool draw_growth(const struct presenter *presenter, const char *directory)
{
    struct drawing drawing = {presenter, growth_begin()};
    saved_each_in(presenter, directory, saved_kind(presenter->arguments), add_point, &drawing);
    json_t *documents = json_pack("[o]", growth_end(drawing.growth));
    if (documents != NULL)
        convert_documents(presenter, documents, false);
    json_decref(documents);
    return documents != NULL;
}

static int command_report(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.operand_count == 0)
        usage_error(&arguments, "expected a file or a directory");
    struct presenter presenter;
    presenter_start(&presenter, &arguments, saved_kind(&arguments), 0);
    bool merging = arguments_flag(&arguments, "tree") != NULL;
    bool of_directory = arguments.operand_count == 1 && saved_is_directory(arguments.operands[0]);
    struct saved saved = {.quiet = of_directory && !merging}; /* they have been named by then */
    int status = EXIT_SUCCESS;
    if (merging || !of_directory || !draw_growth(&presenter, arguments.operands[0])) {
        for (size_t i = 0; i < arguments.operand_count; i++)
            saved_read(&saved, &presenter, arguments.operands[i]);
        if (saved.report_count > 0 && json_array_size(saved.documents) > 0 && !of_directory)
            fail(EXIT_ERROR, "reports by stack do not go with a \"%s\" report",
                 string_at(json_array_get(saved.documents, 0), "kind"));
        merging |= of_directory && (saved.report_count != 1 || saved.unread != NULL);
        if (saved.report_count > 0)
            status = convert_reports(&presenter, &saved, merging);
        else
            convert_documents(&presenter, saved.documents, merging);
    }
    saved_free(&saved);
    presenter_end(&presenter);
    return status;
}

static const char *list_formats(void)
{
    static char *names;
    if (names != NULL)
        return names;
    list_append(&names, "|", leak_format_names());
    for (size_t i = 0; measurement_format_at(i) != NULL; i++)
        if (report_format_named(measurement_format_at(i)) == NULL)
            list_append(&names, "|", measurement_format_at(i));
    return names;
}

static const struct flag report_flags[] = {
    FLAG_KIND,
    FLAGS_CHOICE,
    FLAG_SKIP_CLEAN,
    FLAG_STRICT,
    FLAG_SUPPRESSIONS,
    FLAG_IGNORE_LSAN,
    {"by", "KEY", "rank and weigh by bytes (the default), blocks, growth or young"},
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(
    report, .rank = 80, .usage = "[FLAG]... FILE...\n[FLAG]... DIR",
    .summary = "render saved reports in another format, or draw their growth",
    .description =
        "FILE is the JSON output of any command, which opens on any machine; or a file written "
        "by the stats, events, dump or save option. A raw file needs the program's binaries or "
        "debug files for its names. '-' is standard input. --tree merges the processes.\n"
        "For a DIR with reports from several moments, shows growth by stack over time, as text, "
        "json or html. With --tree, merges the latest report of each process instead.",
    .list_formats = list_formats, .flags = report_flags, .run = command_report);
