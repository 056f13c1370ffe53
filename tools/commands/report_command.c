/* report_command.c - gleaner report. */
#include "tools/commands/presenter.h"
#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/stats/render.h"
#include "tools/symbols/saved_names.h"

#include <stdlib.h>
#include <string.h>

static enum report_kind wanted_kind(const struct arguments *arguments)
{
    const char *name = arguments_flag(arguments, "kind");
    int kind = name != NULL ? name_index(report_kind_names, REPORT_KINDS, name) : REPORT_KINDS;
    if (kind < 0)
        usage_error(arguments, "bad value '%s' for --kind: expected leaks, heap or allocs", name);
    return (enum report_kind)kind;
}

static _Noreturn void refuse(const struct arguments *arguments, const struct problem *problem)
{
    fail(EXIT_ERROR, "%s: %s", arguments->operands[0], problem->text);
}

static void convert_measurement(const struct arguments *arguments, json_t *document)
{
    struct problem problem;
    if (!measurement_check(document, arguments->format, &problem))
        refuse(arguments, &problem);
    progress_clear();
    FILE *stream = output_open(arguments);
    measurement_write(stream, document, arguments->format);
    output_close(stream);
}

/* Takes over `report`, which is NULL if its reader had a problem. */
static void convert_report(struct presenter *presenter, struct report *report,
                           struct problem *problem)
{
    const struct arguments *arguments = presenter->arguments;
    if (report == NULL)
        refuse(arguments, problem);
    const char *path = arguments->operands[0];
    const char *name = report_kind_names[report->kind];
    enum report_kind kind = wanted_kind(arguments);
    if (kind != REPORT_KINDS && kind != report->kind)
        fail(EXIT_ERROR, "%s: it holds only a report of %s", path, name);
    bool of_leaks = report->kind == REPORT_LEAKS;
    if (presenter->format == NULL || (presenter->format->only_leaks && !of_leaks))
        fail(EXIT_ERROR, "%s: a report of %s has no %s form; its formats are %s", path, name,
             arguments->format, of_leaks ? leak_format_names() : report_format_names());
    present(presenter, report, false);
    report_free(report);
}

static void convert_json(struct presenter *presenter, struct bytes saved)
{
    struct problem problem;
    json_t *document = parse_saved(saved, &problem);
    if (document == NULL)
        refuse(presenter->arguments, &problem);
    const char *debug_directory = arguments_flag(presenter->arguments, "debug-dir");
    if (debug_directory != NULL && !name_saved_report(presenter->symbols, document))
        notice("%s has no .build-id/XX/REST.debug file for the frames without lines",
               debug_directory);
    if (is_measurement(document))
        convert_measurement(presenter->arguments, document);
    else
        convert_report(presenter, read_json(document, &problem), &problem);
    json_decref(document);
}

static int command_report(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.operand_count != 1)
        usage_error(&arguments, "expected one file");
    const char *path = arguments.operands[0];
    enum report_kind kind = wanted_kind(&arguments);
    struct presenter presenter;
    presenter_start(&presenter, &arguments, kind, 0);

    struct bytes saved;
    struct problem problem;
    if (!input_read_file(path, SAVED_LIMIT_MIB, &saved, &problem))
        refuse(&arguments, &problem);
    if (saved.size == 0)
        fail(EXIT_ERROR, "%s: the file is empty", path);
    progress("reading %s", path);
    if (records_have_magic(saved))
        convert_report(&presenter, read_raw(saved, kind, presenter.symbols, &problem), &problem);
    else
        convert_json(&presenter, saved);
    free(saved.data);
    presenter_end(&presenter);
    return EXIT_SUCCESS;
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
    {"kind", "KIND", "the part of a dump file to read: leaks (the default) or allocs"},
    FLAG_SUPPRESSIONS,
    FLAG_IGNORE_LSAN,
    {"by", "KEY", "rank and weigh by bytes (the default), blocks, growth or young"},
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(report, .rank = 80, .usage = "[FLAG]... FILE",
        .summary = "render a saved report in another format",
        .description =
            "FILE is the JSON output of leaks, heap, allocs, pauses or stats, which opens on any "
            "machine; or a file written by the stats, events or dump option. A dump needs the "
            "program's binaries or debug files for its names. '-' is standard input.",
        .list_formats = list_formats, .flags = report_flags, .run = command_report);
