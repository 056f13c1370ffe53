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
};

/* Copies from an unfinished report of the same kind, which may itself be a merged one. */
void merger_add(struct merger *merger, const struct report *one);

/* Returns the report, which is not finished. */
struct report *merger_end(struct merger *merger);

/* A report's own process. The texts are the report's. */
struct process_row report_row(const struct report *report);

#endif
