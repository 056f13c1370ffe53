#include "tools/formats/growth.h"
#include "tools/io/html_page.h"
#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

EMBED(growth_style, "tools/formats/growth_page.css");
EMBED(growth_chart_script, "tools/io/chart.js");
EMBED(growth_script, "tools/formats/growth_page.js");

enum { WIDTH = 24 };

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static double time_at(const json_t *moments, size_t index)
{
    return json_number_value(json_object_get(json_array_get(moments, index), "time_ms"));
}

/* Each column shows the latest figure by its time, so the columns are evenly spaced. */
static void put_line(FILE *out, const json_t *moments, const json_t *values)
{
    static const char levels[] = "_.-=+*#";
    size_t count = json_array_size(values), next = 0;
    double highest = 1, value = 0, start = time_at(moments, 0);
    for (size_t i = 0; i < count; i++)
        if (json_number_value(json_array_get(values, i)) > highest)
            highest = json_number_value(json_array_get(values, i));
    for (int column = 0; column < WIDTH; column++) {
        double until = start + (time_at(moments, count - 1) - start) * column / (WIDTH - 1);
        for (; next < count && time_at(moments, next) <= until; next++)
            if (json_is_number(json_array_get(values, next)))
                value = json_number_value(json_array_get(values, next));
        fputc(levels[value > 0 ? (size_t)(value / highest * (double)(sizeof levels - 2)) : 0], out);
    }
}

static void put_row(FILE *out, const json_t *moments, const json_t *values, const char *kind,
                    const char *site)
{
    const json_t *first = NULL, *last = NULL;
    for (size_t i = 0; i < json_array_size(values); i++) {
        last = json_is_integer(json_array_get(values, i)) ? json_array_get(values, i) : last;
        first = first ?: last;
    }
    if (first == NULL)
        return;
    uint64_t from = (uint64_t)json_integer_value(first), to = (uint64_t)json_integer_value(last);
    char *change =
        text_of("%s%s", to >= from ? "+" : "-", grouped(to >= from ? to - from : from - to).text);
    fprintf(out, "%15s %15s  ", change, grouped(to).text);
    free(change);
    put_line(out, moments, values);
    fputs("  ", out);
    put_untrusted(out, kind);
    fputs(*site != '\0' ? ": " : "", out);
    put_untrusted(out, site);
    fputc('\n', out);
}

static void put_totals(FILE *out, const json_t *moments)
{
    static const char *const keys[] = {"resident", "live", "leaked"};
    for (size_t k = 0; k < sizeof keys / sizeof *keys; k++) {
        json_t *values = must(json_array());
        for (size_t i = 0; i < json_array_size(moments); i++)
            json_array_append(values,
                              json_object_get(json_array_get(moments, i), keys[k]) ?: json_null());
        put_row(out, moments, values, keys[k], "in all");
        json_decref(values);
    }
}

static void put_heading(FILE *out, const json_t *process, const json_t *moments)
{
    size_t count = json_array_size(moments);
    fputs(colour(out, COLOUR_BOLD), out);
    put_untrusted(out,
                  text_at(process, *text_at(process, "command") != '\0' ? "command" : "program"));
    fprintf(out, " (pid %lld): %s over %.1f s%s\n",
            json_integer_value(json_object_get(process, "pid")), counted(count, "report").text,
            (time_at(moments, count - 1) - time_at(moments, 0)) / 1e3, colour(out, COLOUR_RESET));
    for (size_t i = 0; i < count; i++)
        if (strcmp(text_at(json_array_get(moments, i), "cause"), cause_names[GL_CAUSE_NO_MEMORY]) ==
            0)
            fprintf(out, "The kernel refused memory after %.1f s.\n",
                    (time_at(moments, i) - time_at(moments, 0)) / 1e3);
    fprintf(out, "%15s %15s  %-*s  %s\n", "growth", "at the end", WIDTH, "over time",
            "bytes, or a count of threads or descriptors");
}

void growth_write_text(FILE *out, const json_t *document, size_t top)
{
    const json_t *processes = json_object_get(document, "processes");
    for (size_t p = 0; p < json_array_size(processes); p++) {
        const json_t *process = json_array_get(processes, p);
        const json_t *moments = json_object_get(process, "moments");
        const json_t *all = json_object_get(process, "series");
        fputs(p > 0 ? "\n" : "", out);
        put_heading(out, process, moments);
        put_totals(out, moments);
        for (size_t i = 0; i < json_array_size(all) && (top == 0 || i < top); i++) {
            const json_t *series = json_array_get(all, i);
            if (top == 0 || json_number_value(json_object_get(series, "growth")) > 0)
                put_row(out, moments, json_object_get(series, "values"), text_at(series, "kind"),
                        text_at(series, "site"));
        }
    }
}

void growth_write_html(FILE *out, const json_t *document)
{
    char *script = text_of("%s%s", growth_chart_script, growth_script);
    page_write(out, &(struct page){growth_style, "<main></main>\n", script}, document);
    free(script);
}
