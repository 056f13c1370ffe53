/* text_lead.c - what the text summary opens with: the longest stall, and what would shorten it. */
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/remedies.h"
#include "tools/stats/render.h"
#include "tools/stats/units.h"

#include <string.h>

enum { LABEL_WIDTH = 15, TEXT_WIDTH = 80 };

static void put_label(FILE *out, const char *label)
{
    fprintf(out, "%s%-*s%s", colour(out, COLOUR_BOLD), LABEL_WIDTH, label,
            colour(out, COLOUR_RESET));
}

static void put_wrapped(FILE *out, const char *text)
{
    const char *space = NULL;
    while (strlen(text) > TEXT_WIDTH && (space = memrchr(text, ' ', TEXT_WIDTH + 1)) != NULL) {
        fprintf(out, "%.*s\n%*s", (int)(space - text), text, LABEL_WIDTH, "");
        text = space + 1;
    }
    fprintf(out, "%s\n", text);
}

static void put_stall(FILE *out, const char *label, const json_t *stats, const json_t *stall)
{
    double length_us = number_at(stall, "length_us");
    put_label(out, label);
    fprintf(out, "%s at %.3f s", duration_text(length_us).text, number_at(stall, "start_us") / 1e6);
    if (number_at(stats, "process_count") > 1)
        fprintf(out, " in pid %.0f", number_at(stall, "pid"));
    json_t *parts = json_copy(value_at(stall, "parts_us"));
    const char *separator = ": ";
    for (const char *part; (part = largest_part(parts)) != NULL; json_object_del(parts, part)) {
        if (number_at(parts, part) < length_us / 100)
            break;
        fprintf(out, "%s%s ", separator, duration_text(number_at(parts, part)).text);
        put_untrusted(out, stall_part_phrase(part));
        separator = ", ";
    }
    json_decref(parts);
    fputc('\n', out);
}

static void put_span(FILE *out, const json_t *stats)
{
    double warmup_us = number_at(stats, "warmup_us");
    put_label(out, "Measured");
    if (number_at(stats, "duration_us") > 0)
        fprintf(out, "pauses and delays of the last %s\n",
                duration_text(number_at(stats, "duration_us")).text);
    else if (warmup_us < number_at(stats, "elapsed_us"))
        fprintf(out, "pauses and delays after the first %s\n", duration_text(warmup_us).text);
    else
        fprintf(out, "nothing: the warm-up of %s is longer than the run\n",
                duration_text(warmup_us).text);
}

void write_lead(FILE *out, const json_t *stats)
{
    bool partial = number_at(stats, "warmup_us") > 0;
    bool stalled = number_at(stats, "longest_stall.length_us") > 0;
    if (stalled)
        put_stall(out, "Longest stall", stats, value_at(stats, "longest_stall"));
    if (number_at(stats, "longest_pause.length_us") > 0)
        put_stall(out, "Longest pause", stats, value_at(stats, "longest_pause"));
    if (partial)
        put_span(out, stats);
    json_t *remedies = remedies_of(stats);
    for (size_t i = 0; i < json_array_size(remedies); i++) {
        put_label(out, i == 0 ? "What helps" : "");
        put_wrapped(out, string_at(json_array_get(remedies, i), "text"));
    }
    json_decref(remedies);
    if (partial || stalled)
        fputc('\n', out);
}
