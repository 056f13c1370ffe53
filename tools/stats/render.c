#include "tools/stats/render.h"

#include "tools/io/html_page.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"

#include <stdlib.h>
#include <string.h>

EMBED(pauses_style, "tools/stats/pauses_page.css");
EMBED(chart_script, "tools/stats/chart.js");
EMBED(pauses_script, "tools/stats/pauses_page.js");

static const struct kind {
    const char *name, *formats;
} kinds[] = {
    {"stats", "text, json, prometheus"},   {"processes", "text, json, prometheus"},
    {"events", "text, json, trace, html"}, {"pauses", "text, json, trace, html"},
    {"comparison", "text, json"},
};

static const struct kind *kind_of(const json_t *document)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (document_is(document, kinds[i].name))
            return &kinds[i];
    return NULL;
}

bool is_measurement(const json_t *document)
{
    return kind_of(document) != NULL;
}

bool measurement_check(json_t *document, const char *format, struct problem *problem)
{
    const struct kind *kind = kind_of(document);
    if (strstr(kind->formats, format) == NULL)
        return complain(problem, "a \"%s\" report has no %s form; its formats are %s", kind->name,
                        format, kind->formats);
    return document_check(document, kind->name, problem);
}

static void write_json(FILE *out, const json_t *document, size_t layout)
{
    json_dumpf(document, out, layout | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}

static void write_text(FILE *out, const json_t *document)
{
    if (document_is(document, "comparison"))
        write_comparison(out, document);
    else if (document_is(document, "processes"))
        write_process_list(out, value_at(document, "processes"));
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

static json_t *as_pauses(const json_t *events)
{
    struct merge *merge = merge_begin();
    merge_add(merge, must(json_deep_copy(events)));
    return merge_end(merge);
}

void measurement_write(FILE *out, json_t *document, const char *format)
{
    json_t *made = NULL;
    if (document_is(document, "events"))
        document = as_pauses(document);
    else
        json_incref(document);

    if (strcmp(format, "json") == 0) {
        write_json(out, document, 0);
    } else if (strcmp(format, "trace") == 0) {
        made = trace_of(document);
        write_json(out, made, JSON_COMPACT);
    } else if (strcmp(format, "prometheus") == 0) {
        made = document_is(document, "stats") ? must(json_pack("[O]", document)) : NULL;
        write_prometheus(out, made != NULL ? made : value_at(document, "processes"));
    } else if (strcmp(format, "html") == 0) {
        write_html(out, document);
    } else {
        write_text(out, document);
    }
    json_decref(made);
    json_decref(document);
}
