/* gathering.h - the reports of several processes on their way out: chosen by name, merged or shown
 * one by one, with a word on each process that has none. */
#ifndef TOOLS_COMMANDS_GATHERING_H
#define TOOLS_COMMANDS_GATHERING_H

#include "tools/commands/presenter.h"
#include "tools/report/merger.h"

/* clang-format off */
#define FLAGS_CHOICE \
    {"tree", NULL, "give one report on the process and all its descendants"}, \
    {"only", "NAME", "count only programs of this name, with wildcards; may be repeated"}, \
    {"except", "NAME", "leave out programs of this name; may be repeated"}
#define FLAG_SKIP_CLEAN {"skip-clean", NULL, "do not list processes that have no leaks"}
#define FLAG_ALLOW_UNCHECKED {"allow-unchecked", NULL, "do not fail for a descendant that was not checked"}
/* clang-format on */

/* Whether --only and --except let a program through. */
bool is_chosen(const struct arguments *arguments, const char *program);

/* Whether a process that goes unchecked fails the command. `original` says that it runs the program
 * that was named. */
bool is_asked_about(const struct arguments *arguments, bool first, bool original);

struct gathering {
    struct presenter *presenter;
    bool merging;
    struct merger merger; /* when not merging, its report only has the rows */
    size_t checked_count, shown_count, rows_shown;
    int leak_status; /* what the first process with leaks asks for, or 0 */
    bool failed;     /* a process that was asked about went unchecked */
};

void gathering_start(struct gathering *gathering, struct presenter *presenter,
                     enum report_kind kind, bool merging);

/* Counts the process if it is left out. */
bool gathering_admits(struct gathering *gathering, const char *program);

/* Unless merging, the first report that is shown has the rows of those two that came before it. */
void gathering_miss(struct gathering *gathering, const struct process_row *row, bool asked_about);
void gathering_expect(struct gathering *gathering, const struct process_row *row);

/* Takes over the report. A descendant's file name has its pid added. */
void gathering_take(struct gathering *gathering, struct report *report, bool descendant);

/* Writes what is still to be written. */
void gathering_end(struct gathering *gathering);

#endif
