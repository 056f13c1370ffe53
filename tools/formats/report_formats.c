/* report_formats.c - the table behind --format for leaks, heap, allocs and report. */
#include "tools/formats/write.h"
#include "tools/io/terminal.h"

#include <string.h>

const struct report_format report_formats[] = {
    {"text", write_text, .separator = "\n"},
    {"json", write_json, .separator = ""},
    {"pprof", write_pprof, .binary = true},
    {"folded", write_folded, .separator = ""},
    {"html", write_html, .separator = NULL},
    {"junit", write_junit, .only_leaks = true},
    {"sarif", write_sarif, .only_leaks = true},
    {"lsan-supp", write_lsan_suppressions, .separator = "", .only_leaks = true},
    {"valgrind-supp", write_valgrind_suppressions, .separator = "", .only_leaks = true},
    {0},
};

const struct report_format *report_format_named(const char *name)
{
    for (const struct report_format *format = report_formats; format->name != NULL; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

static const char *list_names(char **names, bool of_leaks)
{
    if (*names == NULL)
        for (const struct report_format *format = report_formats; format->name != NULL; format++)
            if (of_leaks || !format->only_leaks)
                list_append(names, "|", format->name);
    return *names;
}

const char *report_format_names(void)
{
    static char *names;
    return list_names(&names, false);
}

const char *leak_format_names(void)
{
    static char *names;
    return list_names(&names, true);
}
