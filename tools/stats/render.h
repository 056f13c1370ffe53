/* render.h - the formats of the documents in document.h. */
#ifndef TOOLS_STATS_RENDER_H
#define TOOLS_STATS_RENDER_H

#include "tools/io/problem.h"

#include <jansson.h>
#include <stdio.h>

/* Whether a saved document says that it is one of these. */
bool is_measurement(const json_t *document);

/* The names of all formats, then NULL. */
const char *measurement_format_at(size_t index);

/* Those that a kind of document has, for the caller to free. */
char *measurement_formats(const char *kind, const char *separator);

/* Checks a saved document, and that it has a form in `format`, before anything is written. */
bool measurement_check(json_t *document, const char *format, struct problem *problem);

void measurement_write(FILE *out, json_t *document, const char *format);

/* The writers behind measurement_write. */
void write_summary(FILE *out, const json_t *stats);
void write_lead(FILE *out, const json_t *stats); /* what a summary opens with */
void write_comparison(FILE *out, const json_t *comparison);
void write_process_list(FILE *out, const json_t *document);
void write_prometheus(FILE *out, const json_t *document);
json_t *trace_of(const json_t *pauses);

/* A table with a row for each reading of one process; `before` is NULL for the first. */
void write_watch_row(FILE *out, const json_t *stats, const json_t *before);

enum { HEADLINE_WINDOWS = 3 };
static const double headline_window_us[HEADLINE_WINDOWS] = {1e3, 1e4, 1e5};

#endif
