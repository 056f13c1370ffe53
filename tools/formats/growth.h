/* growth.h - the "growth" document: for each process, the figures of its stacks over time. */
#ifndef TOOLS_FORMATS_GROWTH_H
#define TOOLS_FORMATS_GROWTH_H

#include "tools/report/report.h"

#include <jansson.h>
#include <stdio.h>

enum { GROWTH_SERIES_MAX = 200 }; /* for each process: those that grew most */

struct growth *growth_begin(void);

/* In any order. Reports of allocs are ignored. */
void growth_add(struct growth *growth, struct report *report);

/* Frees `growth`. Returns NULL unless some process has reports from two moments. */
json_t *growth_end(struct growth *growth);

/* These take any document. `top` is the number of stacks for each process, or 0 for all. */
void growth_write_text(FILE *out, const json_t *document, size_t top);
void growth_write_html(FILE *out, const json_t *document);

#endif
