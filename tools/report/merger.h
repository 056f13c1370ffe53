/* merger.h - one report from those of several processes.
 *
 * What a child inherited through fork counts once: for its parent, if that has as much from the
 * same stack, and otherwise for the sibling that has most. */
#ifndef TOOLS_REPORT_MERGER_H
#define TOOLS_REPORT_MERGER_H

#include "tools/report/report.h"

/* Start from `report = report_new(kind)`, and zeros. Rows may be added to that meanwhile. */
struct merger {
    struct report *report;
    struct kinship *kinships; /* by row */
    size_t kinship_count, added_count;
    struct report *awaited; /* has the rows that are said to be reported apart; or NULL */
    uint64_t *pids;         /* of the reports that have come */
    size_t pid_count;
};

/* Copies from an unfinished report of the same kind, which may itself be a merged one. */
void merger_add(struct merger *merger, const struct report *one);

/* For a report that is left out on purpose. */
void merger_pass_over(struct merger *merger, const struct report *one);

/* Returns the report, which is not finished. A process whose report did not come is unchecked. */
struct report *merger_end(struct merger *merger);

/* A report's own process. The texts are the report's. */
struct process_row report_row(const struct report *report);

#endif
