/* report_formats.c - the table behind --format for leaks, heap, allocs and report. */
#include "tools/formats/write.h"
#include "tools/io/terminal.h"

#include <string.h>

const struct report_format report_formats[] = {
    {"text", write_text, .separator = "\n"}, {"json", write_json, .separator = ""},
    {"pprof", write_pprof, .binary = true},  {"folded", write_folded, .separator = ""},
    {"html", write_html, .separator = NULL}, {0},
};

const struct report_format *report_format_named(const char *name)
{
    for (const struct report_format *format = report_formats; format->name != NULL; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const char *report_format_names(void)
{
    static char *names;
    if (names == NULL)
        for (const struct report_format *format = report_formats; format->name != NULL; format++)
            list_append(&names, "|", format->name);
    return names;
}
