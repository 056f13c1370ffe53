/* write.h - the formats of a finished report. Write errors are left on the stream. */
#ifndef TOOLS_FORMATS_WRITE_H
#define TOOLS_FORMATS_WRITE_H

#include "tools/report/report.h"

#include <jansson.h>
#include <stdio.h>

#define REPORT_FORMATS "text|json|pprof|folded|html"

/* Shows the first `top` entries, or all if that is 0. */
void write_text(FILE *stream, const struct report *report, size_t top);
void write_json(FILE *stream, const struct report *report);
void write_pprof(FILE *stream, const struct report *report);
void write_folded(FILE *stream, const struct report *report);
void write_html(FILE *stream, const struct report *report);

/* Parts of the above. */
void write_stack_text(FILE *stream, const struct report_entry *entry);
json_t *entries_json(const struct report *report, struct report_entry *const *entries,
                     size_t count);
json_t *texts_json(const struct texts *texts);

#endif
