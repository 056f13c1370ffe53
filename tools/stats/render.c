#include "tools/stats/render.h"

#include "tools/io/html_page.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"

#include <stdlib.h>
#include <string.h>

EMBED(pauses_style, "tools/stats/pauses_page.css");
EMBED(chart_script, "tools/io/chart.js");
EMBED(pauses_script, "tools/stats/pauses_page.js");

static void put_json(FILE *out, const json_t *document, size_t layout)
{
    json_dumpf(document, out, layout | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}

static void write_json(FILE *out, const json_t *document)
{
    put_json(out, document, 0);
}

static void write_trace(FILE *out, const json_t *pauses)
{
    json_t *trace = trace_of(pauses);
    put_json(out, trace, JSON_COMPACT);
    json_decref(trace);
}

static void write_text(FILE *out, const json_t *document)
{
    if (document_is(document, "comparison"))
        write_comparison(out, document);
    else if (document_is(document, "processes"))
        write_process_list(out, document);
    else
        write_summary(out, document);
}

static void write_html(FILE *out, const json_t *pauses)
{
    char *script = text_of("%s%s", chart_script, pauses_script);
    page_write(out,
               &(struct page){.style = pauses_style, .body = "<main></main>\n", .script = script},
               pauses);
    free(script);
}

enum { STATS = 1, PROCESSES = 2, PAUSES = 4, COMPARISON = 8 };

/* The default comes first. */
static const struct format {
    const char *name;
    unsigned kinds; /* of document that it can show */
    void (*write)(FILE *out, const json_t *document);
} formats[] = {
    {"text", STATS | PROCESSES | PAUSES | COMPARISON, write_text},
    {"json", STATS | PROCESSES | PAUSES | COMPARISON, write_json},
    {"trace", PAUSES, write_trace},
    {"html", PAUSES, write_html},
    {"prometheus", STATS | PROCESSES, write_prometheus},
};

enum { FORMATS = sizeof formats / sizeof *formats };

/* 0 if there is none. Events are shown as the pauses of a run with one process. */
static unsigned kind_named(const char *name)
{
    static const struct {
        const char *name;
        unsigned kind;
    } kinds[] = {{"stats", STATS},
                 {"processes", PROCESSES},
                 {"events", PAUSES},
                 {"pauses", PAUSES},
                 {"comparison", COMPARISON}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    return 0;
}

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < FORMATS; i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

const char *measurement_format_at(size_t index)
{
    return index < FORMATS ? formats[index].name : NULL;
}

char *measurement_formats(const char *kind, const char *separator)
{
    char *names = NULL;
    for (size_t i = 0; i < FORMATS; i++)
        if (formats[i].kinds & kind_named(kind))
            list_append(&names, separator, formats[i].name);
    return names;
}

bool is_measurement(const json_t *document)
{
    return kind_named(string_at(document, "kind")) != 0;
}

bool measurement_check(json_t *document, const char *format, struct problem *problem)
{
    const char *kind = string_at(document, "kind");
    const struct format *found = format_named(format);
    if (found != NULL && (found->kinds & kind_named(kind)))
        return document_check(document, kind, problem);
    char *names = measurement_formats(kind, ", ");
    complain(problem, "a \"%s\" report has no %s form; its formats are %s", kind, format, names);
    free(names);
    return false;
}

static json_t *as_pauses(const json_t *events)
{
    struct merge *merge = merge_begin();
    merge_add(merge, must(json_deep_copy(events)));
    return merge_end(merge);
}

void measurement_write(FILE *out, json_t *document, const char *format)
{
    json_t *shown = document_is(document, "events") ? as_pauses(document) : json_incref(document);
    format_named(format)->write(out, shown);
    json_decref(shown);
}
