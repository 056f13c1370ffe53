#include "tools/records.h"
#include "tools/report/present.h"
#include "tools/report/read.h"
#include "tools/report/write.h"
#include "tools/terminal.h"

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
        fail(EXIT_ERROR, "%s: %s", path, problem.text);
    if (saved.size == 0)
        fail(EXIT_ERROR, "%s: the file is empty", path);
    progress("reading %s", path);
    struct report *report = records_have_magic(saved)
                                ? read_raw(saved, kind, presenter.symbols, &problem)
                                : read_json(saved, &problem);
    free(saved.data);
    if (report == NULL)
        fail(EXIT_ERROR, "%s: %s", path, problem.text);
    if (kind != REPORT_KINDS && kind != report->kind)
        fail(EXIT_ERROR, "%s: it holds only a report of %s", path, report_kind_names[report->kind]);
    present(&presenter, report, false);
    report_free(report);
    presenter_end(&presenter);
    return EXIT_SUCCESS;
}

static const struct flag report_flags[] = {
    {"kind", "KIND", "the part of a dump file to read: leaks (the default) or allocs"},
    FLAG_SUPPRESSIONS,
    {"by", "KEY", "rank and weigh by bytes (the default), blocks, growth or young"},
    FLAG_TOP,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(report, .rank = 80, .usage = "[FLAG]... FILE",
        .summary = "render a saved report in another format",
        .description =
            "FILE is a JSON report, which opens on any machine, or a file written by the "
            "dump option, which needs the program's binaries or debug files for its "
            "names. '-' is standard input.",
        .formats = REPORT_FORMATS, .flags = report_flags, .run = command_report);
