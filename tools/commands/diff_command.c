/* diff_command.c - gleaner diff. */
#include "tools/commands/gathering.h"
#include "tools/commands/saved.h"
#include "tools/io/terminal.h"
#include "tools/report/comparison.h"

/* Several processes make one side together. */
static struct report *read_side(const struct presenter *presenter, const char *path)
{
    struct saved saved = {0};
    saved_read(&saved, presenter, path);
    if (saved.report_count == 0)
        fail(EXIT_ERROR, "%s: it holds no report of leaks, heap or allocs", path);
    for (size_t i = 0; i < saved.report_count; i++)
        presenter_sift(presenter, saved.reports[i]);
    struct report *side = saved.reports[0];
    if (saved.report_count == 1 && side->process_count <= 1 && saved.unread == NULL) {
        saved.report_count = 0;
    } else {
        struct merger merger = {.report = report_new(side->kind)};
        for (size_t i = 0; i < saved.report_count; i++)
            merger_add(&merger, saved.reports[i]);
        saved_add_unread(&saved, merger.report);
        merger.report->strict = side->strict;
        side = merger_end(&merger);
    }
    saved_free(&saved);
    return side;
}

static int command_diff(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.operand_count != 2)
        usage_error(&arguments, "expected two files");
    int leak_status = (int)arguments_number(&arguments, "exitcode", UINT8_MAX, EXIT_LEAKS);
    struct presenter presenter;
    presenter_start(&presenter, &arguments, REPORT_KINDS, 0);
    if (arguments_flag(&arguments, "by") == NULL)
        presenter.order = BY_GROWTH;
    struct report *older = read_side(&presenter, arguments.operands[0]);
    struct report *newer = read_side(&presenter, arguments.operands[1]);
    if (older->kind != newer->kind)
        fail(EXIT_ERROR, "%s is a report of %s, and %s one of %s", arguments.operands[0],
             report_kind_names[older->kind], arguments.operands[1], report_kind_names[newer->kind]);
    saved_check_format(&presenter, newer, arguments.operands[1]);
    if (*newer->turned_off != '\0')
        fail(EXIT_ERROR, "%s: its process was not checked", arguments.operands[1]);
    report_compare(newer, older, presenter.format->only_leaks);
    int status = report_leaks_more(newer) ? leak_status : 0;
    if (status == 0 && report_unchecked_count(newer) > 0 &&
        arguments_flag(&arguments, "allow-unchecked") == NULL) {
        notice("%s does not cover every process", arguments.operands[1]);
        status = EXIT_ERROR;
    }
    present(&presenter, newer, false);
    report_free(older);
    report_free(newer);
    presenter_end(&presenter);
    return status;
}

static const struct flag flags[] = {
    FLAG_KIND,
    {"exitcode", "N", "exit with N instead of 23 if a leak has grown"},
    FLAG_STRICT,
    FLAG_ALLOW_UNCHECKED,
    FLAG_SUPPRESSIONS,
    FLAG_IGNORE_LSAN,
    {"by", "KEY", "rank and weigh by growth (the default), bytes or blocks"},
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(diff, .rank = 85, .usage = "[FLAG]... OLD NEW", .summary = "compare two saved reports",
        .description =
            "Lists the stacks whose figures differ between two reports of leaks, heap or "
            "allocs, saved as JSON or raw. They may be of different processes or "
            "builds. The formats for CI and for suppressions have only what grew.\n"
            "Exits 23 if some leak has grown or is new, and otherwise 1 if NEW has unchecked "
            "processes.",
        .list_formats = leak_format_names, .flags = flags, .run = command_diff);
