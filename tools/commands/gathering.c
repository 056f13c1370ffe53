#include "tools/commands/gathering.h"

#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool matches_flag(const struct arguments *arguments, const char *flag, const char *program)
{
    const char *pattern = NULL;
    for (size_t i = 0; (pattern = arguments_nth_flag(arguments, flag, i)) != NULL; i++)
        if (fnmatch(pattern, program, 0) == 0)
            return true;
    return false;
}

bool is_chosen(const struct arguments *arguments, const char *program)
{
    return (arguments_flag(arguments, "only") == NULL ||
            matches_flag(arguments, "only", program)) &&
           !matches_flag(arguments, "except", program);
}

bool is_asked_about(const struct arguments *arguments, bool first, bool original)
{
    return first || (arguments_flag(arguments, "allow-unchecked") == NULL &&
                     (original || arguments_flag(arguments, "tree") != NULL ||
                      arguments_flag(arguments, "only") != NULL));
}

void gathering_start(struct gathering *gathering, struct presenter *presenter,
                     enum report_kind kind, bool merging)
{
    *gathering = (struct gathering){presenter, merging, .merger.report = report_new(kind)};
}

bool gathering_admits(struct gathering *gathering, const char *program)
{
    bool chosen = is_chosen(gathering->presenter->arguments, program);
    gathering->merger.report->left_out_count += !chosen;
    return chosen;
}

void gathering_miss(struct gathering *gathering, const struct process_row *row, bool asked_about)
{
    report_add_process(gathering->merger.report, row);
    gathering->failed |= asked_about;
}

void gathering_expect(struct gathering *gathering, const struct process_row *row)
{
    if (!gathering->merging)
        report_add_process(gathering->merger.report, row);
}

static void note_leaks(struct gathering *gathering, const struct report *report)
{
    int asked = (int)arguments_number(gathering->presenter->arguments, "exitcode", UINT8_MAX,
                                      report->lsan.raw.exit_code);
    if (report_has_leaks(report) && gathering->leak_status == 0)
        gathering->leak_status = asked >= 0 ? asked & UINT8_MAX : EXIT_LEAKS;
}

static bool is_clean(const struct report *report)
{
    return report->kind == REPORT_LEAKS && report->total.amount.blocks == 0 &&
           report->resource_count == 0 && report->in_use_count == 0 && !report->merged &&
           *report->turned_off == '\0' && report_unchecked_count(report) == 0;
}

static void show(struct gathering *gathering, struct report *report, bool descendant)
{
    struct report *rows = gathering->merger.report;
    if (gathering->shown_count++ == 0 && report->process_count == 0) {
        for (size_t i = 0; i < rows->process_count; i++)
            report_add_process(report, &rows->processes[i]);
        report->left_out_count += rows->left_out_count;
        gathering->rows_shown = rows->process_count;
    }
    present(gathering->presenter, report, descendant);
}

void gathering_take(struct gathering *gathering, struct report *report, bool descendant)
{
    const struct arguments *arguments = gathering->presenter->arguments;
    presenter_sift(gathering->presenter, report);
    note_leaks(gathering, report);
    gathering->checked_count++;
    gathering->failed |=
        report->turned_off == own_allocator && is_asked_about(arguments, !descendant, false);
    bool skipped = arguments_flag(arguments, "skip-clean") != NULL && is_clean(report);
    /* The first stays, to head a report on what the others leave out. */
    if (skipped && gathering->checked_count > 1) {
        gathering->merger.report->clean_count++;
        merger_pass_over(&gathering->merger, report);
    } else if (gathering->merging) {
        merger_add(&gathering->merger, report);
    } else {
        show(gathering, report, descendant);
    }
    report_free(report);
}

/* On stderr too, unless the report has just said it there or on the terminal. */
static void tell_of_unchecked(const struct gathering *gathering, const struct report *rows)
{
    enum { NOTICES_MAX = 20 };
    const struct arguments *arguments = gathering->presenter->arguments;
    bool seen = arguments->output == NULL && strcmp(arguments->format, "text") == 0;
    size_t count = 0;
    for (size_t i = seen ? gathering->rows_shown : 0; i < rows->process_count; i++) {
        if (*rows->processes[i].unchecked == '\0' || count++ >= NOTICES_MAX)
            continue;
        char *phrase = unchecked_phrase(&rows->processes[i]);
        struct problem printable;
        complain(&printable, "%s", phrase);
        notice("no report from %s", printable.text);
        free(phrase);
    }
    if (count > NOTICES_MAX)
        notice("no report from %zu more", count - NOTICES_MAX);
}

void gathering_end(struct gathering *gathering)
{
    struct report *report = merger_end(&gathering->merger);
    progress_clear();
    if (gathering->merging) {
        report->strict = arguments_flag(gathering->presenter->arguments, "strict") != NULL;
        present(gathering->presenter, report, false);
        gathering->rows_shown = report->process_count;
    }
    tell_of_unchecked(gathering, report);
    if (gathering->checked_count == 0 && report->process_count == 0)
        notice("no process has a name that --only and --except let through");
    gathering->failed |= gathering->checked_count == 0;
    report_free(report);
}
