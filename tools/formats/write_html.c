#include "tools/formats/write.h"
#include "tools/io/html_page.h"
#include "tools/io/terminal.h"
#include "tools/report/bugs.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"
#include "tools/report/tables.h"

#include <stdlib.h>

EMBED(report_page_style, "tools/formats/report_page.css");
EMBED(report_page_body, "tools/formats/report_page.html");
EMBED(report_page_script, "tools/formats/report_page.js");

static json_t *string_taken(char *text)
{
    json_t *string = json_string(text);
    free(text);
    return string;
}

/* Each frame is listed once, and stacks hold indexes, which keeps the page small. */
struct frame_table {
    json_t *frames;
    size_t *places; /* by frame id: 1 + the index, or 0 */
    char *(*name_of)(const struct frame *frame);
};

static json_t *frame_index(struct frame_table *table, const struct frame *frame)
{
    if (table->places[frame->id] == 0) {
        json_t *place = frame->line > 0 ? json_sprintf("%s:%u", frame->file, frame->line)
                                        : json_string(frame->module);
        json_array_append_new(table->frames,
                              json_pack("{so so sb}", "name", string_taken(table->name_of(frame)),
                                        "place", place, "inlined", frame->inlined));
        table->places[frame->id] = json_array_size(table->frames);
    }
    return json_integer((json_int_t)table->places[frame->id] - 1);
}

static json_t *row_json(const struct report *report, const struct report_entry *entry,
                        struct frame_table *table)
{
    json_t *stack = must(json_array());
    for (size_t i = 0; i < entry->stack->depth; i++)
        json_array_append_new(stack, frame_index(table, entry->stack->frames[i]));
    json_t *row =
        must(json_pack("{so so so sb ss}", "stack", stack, "site", string_taken(entry_label(entry)),
                       "path", texts_json(&entry->held_by), "estimated", entry->figures.estimated,
                       "kind", report->kind == REPORT_LEAKS ? leak_kind_names[entry->kind] : ""));
    if (entry->owner != NULL && entry->owner->depth > 0)
        json_object_set_new(row, "owner", string_taken(frame_label(stack_site(entry->owner))));
    if (entry->in_use)
        json_object_set_new(row, "title", string_taken(in_use_title(entry)));
    if (entry->is_resource)
        json_object_set_new(row, "title", string_taken(resource_title(report, entry)));
    json_object_set_new(row, "shares", string_taken(shares_phrase(report, entry)));
    for (enum measure measure = 0; measure < MEASURES; measure++)
        json_object_set_new(row, measure_names[measure],
                            json_integer(figures_measure(&entry->figures, measure)));
    return row;
}

/* A row of the table: the root's, with the figures of all that it holds. */
static json_t *bug_json(const struct report *report, const struct bug *bug,
                        struct frame_table *table)
{
    struct report_entry whole = *bug->root;
    whole.figures = bug->total;
    json_t *row = row_json(report, &whole, table);
    json_t *holds = must(json_array());
    for (size_t i = 0; i < bug->holding_count; i++)
        json_array_append_new(holds, string_taken(holding_phrase(&bug->holdings[i])));
    json_object_set_new(row, "holds", holds);
    return row;
}

static json_t *notes_json(const struct report *report)
{
    json_t *array = must(json_array());
    char **notes = report_notes(report);
    for (char **note = notes; *note != NULL; note++)
        json_array_append_new(array, json_string(*note));
    notes_free(notes);
    for (size_t i = 0; i < report->suppressed_count; i++)
        json_array_append_new(array,
                              json_sprintf("Suppressed by %s: %s.", report->suppressed[i].pattern,
                                           amount_phrase(report->suppressed[i].amount).text));
    return array;
}

void write_html(FILE *stream, const struct report *report)
{
    struct frame_table table = {must(json_array()),
                                must(calloc(report->frame_count + 1, sizeof(size_t))),
                                report->unfolded ? frame_name : frame_short_name};
    struct bugs bugs = bugs_of(report, report->entries, report->entry_count);
    json_t *rows = must(json_array());
    for (size_t i = 0; i < report->entry_count; i++) {
        json_t *row = row_json(report, report->entries[i], &table);
        json_object_set_new(row, "bug", json_integer((json_int_t)bugs.of_entry[i]));
        json_array_append_new(rows, row);
    }
    /* Only where they differ from the rows, which they would otherwise repeat. */
    json_t *wholes = must(json_array());
    for (size_t i = 0; i < bugs.count; i++) {
        const struct bug *bug = &bugs.items[i];
        bool alone = bug->total.amount.blocks == bug->root->figures.amount.blocks;
        json_array_append_new(wholes, alone ? json_null() : bug_json(report, bug, &table));
    }
    bugs_free(&bugs);
    json_t *in_use = must(json_array());
    for (size_t i = 0; i < report->in_use_count; i++)
        json_array_append_new(in_use, row_json(report, report->in_use[i], &table));
    json_t *resources = must(json_array());
    for (size_t i = 0; i < report->resource_count; i++)
        json_array_append_new(resources, row_json(report, report->resources[i], &table));
    json_t *data =
        must(json_pack("{ss so so ss sb sI so so so ss}", "kind", report_kind_names[report->kind],
                       "headline", string_taken(report_headline(report)), "notes",
                       notes_json(report), "order", measure_names[report->order], "compared",
                       report->has_previous, "time", (json_int_t)report->time_ms, "frames",
                       table.frames, "rows", rows, "inUse", in_use, "inUseReason", in_use_reason));
    json_object_set_new(data, "bugs", wholes);
    json_object_set_new(data, "resources", resources);
    json_object_set_new(data, "tables", report_tables(report, report->all_processes));
    page_write(stream, &(struct page){report_page_style, report_page_body, report_page_script},
               data);
    json_decref(data);
    free(table.places);
}
