/* write.h - the formats of a finished report. Write errors are left on the stream. */
#ifndef TOOLS_FORMATS_WRITE_H
#define TOOLS_FORMATS_WRITE_H

#include "tools/report/bugs.h"

#include <jansson.h>
#include <stdio.h>

struct report_format {
    const char *name;
    void (*write)(FILE *stream, const struct report *report);
    /* What goes between two reports in one stream, or NULL if a stream can hold only one. */
    const char *separator;
    bool binary; /* never written to a terminal */
    bool only_leaks;
};

/* The default comes first, and an empty row last. */
extern const struct report_format report_formats[];

/* NULL if there is none. */
const struct report_format *report_format_named(const char *name);

/* "text|json|...": those of every report, and those of a report of leaks. */
const char *report_format_names(void);
const char *leak_format_names(void);

/* Each is in the file of its name. */
void write_text(FILE *stream, const struct report *report);
void write_json(FILE *stream, const struct report *report);
void write_pprof(FILE *stream, const struct report *report);
void write_folded(FILE *stream, const struct report *report);
void write_html(FILE *stream, const struct report *report);
void write_junit(FILE *stream, const struct report *report);
void write_sarif(FILE *stream, const struct report *report);

/* In write_suppressions.c. */
void write_lsan_suppressions(FILE *stream, const struct report *report);
void write_valgrind_suppressions(FILE *stream, const struct report *report);

/* Parts of the above. */
void write_bug_text(FILE *stream, const struct report *report, const struct bug *bug);
void write_stack_text(FILE *stream, const struct report_entry *entry);
/* The tables and the resources as lines of text, for a format that has no other place for them. The
 * caller frees it. */
char *report_appendix(const struct report *report, bool with_resources);
json_t *entries_json(const struct report *report, struct report_entry *const *entries,
                     size_t count);
json_t *texts_json(const struct texts *texts);

#endif
