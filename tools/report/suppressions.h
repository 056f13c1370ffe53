/* suppressions.h - suppression files, LeakSanitizer's and valgrind's, and their effect on a report.
 */
#ifndef TOOLS_REPORT_SUPPRESSIONS_H
#define TOOLS_REPORT_SUPPRESSIONS_H

#include "tools/report/rules.h"

enum { SUPPRESSIONS_LIMIT_MIB = GL_SUPPRESSIONS_LIMIT_MIB, SUPPRESSIONS_MAX = 4096 };

struct suppressions {
    struct rule *rules;
    size_t count;
};

/* Adds the "leak:PATTERN" lines and the "{ ... }" blocks of `text`. Free the list even after a
 * failure. */
bool suppressions_parse(struct suppressions *list, struct bytes text, struct problem *problem);
void suppressions_free(struct suppressions *list);

/* Takes out the leaks that match, and those that hang from them; lowers the totals, and lists the
 * rules used. Comes before report_finish. */
void suppressions_apply(const struct suppressions *list, struct report *report);

/* Likewise for what the process asked of LeakSanitizer: its own suppressions, or no check at all.
 */
void suppressions_apply_own(struct report *report);

#endif
