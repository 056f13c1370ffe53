/* suppressions.h - LeakSanitizer's suppression files. */
#ifndef TOOLS_REPORT_SUPPRESSIONS_H
#define TOOLS_REPORT_SUPPRESSIONS_H

#include "tools/io/input.h"
#include "tools/report/report.h"

enum { SUPPRESSIONS_LIMIT_MIB = 1, SUPPRESSIONS_MAX = 4096 };

struct suppressions {
    char **patterns;
    size_t count;
};

/* Adds the "leak:PATTERN" lines of `text`. Free the list even after a failure. */
bool suppressions_parse(struct suppressions *list, struct bytes text, struct problem *problem);
void suppressions_free(struct suppressions *list);

/* A pattern matches any part of `text`. `*` is any run; a first `^` and a last `$` anchor it. */
bool suppression_matches(const char *pattern, const char *text);

/* Takes out the leaks with a matching function, file or module, and the indirect leaks that hang
 * from them; lowers the totals, and lists the patterns used. Comes before report_finish. */
void suppressions_apply(const struct suppressions *list, struct report *report);

#endif
