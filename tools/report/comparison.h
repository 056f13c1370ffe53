/* comparison.h - what changed between two reports of one kind. */
#ifndef TOOLS_REPORT_COMPARISON_H
#define TOOLS_REPORT_COMPARISON_H

#include "tools/report/report.h"

/* Makes the figures of `older` the previous ones of `newer`, which is not finished, and drops the
 * entries that have not changed. With `only_growth`, also those that have shrunk. */
void report_compare(struct report *newer, const struct report *older, bool only_growth);

/* Whether some entry that makes the status 23 has grown. */
bool report_leaks_more(const struct report *compared);

#endif
