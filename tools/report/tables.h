/* tables.h - the tables that a report opens with, as cells of text that any format can lay out. */
#ifndef TOOLS_REPORT_TABLES_H
#define TOOLS_REPORT_TABLES_H

#include "tools/report/report.h"

#include <jansson.h>
#include <stdio.h>

/* An array of {title, rows}: the account, and the processes. Each row is an array of strings, of
 * which all but the last are figures. With `whole`, no process is left out. */
json_t *report_tables(const struct report *report, bool whole);

/* Each after an empty line. */
void tables_put(FILE *stream, const json_t *tables);

#endif
