#include "tools/formats/growth.h"

#include "tools/formats/read.h"
#include "tools/io/terminal.h"
#include "tools/report/bugs.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

/* While the document is built, a process has its "moments" by time, each with the kinds of report
 * that were taken then, and its "series" by stack, each with its "values" by time. */
struct growth {
    json_t *processes;
};

struct growth *growth_begin(void)
{
    struct growth *growth = must(malloc(sizeof *growth));
    growth->processes = must(json_object());
    return growth;
}

/* The member `key`, which is made from `fresh` if there is none. Takes over `fresh`. */
static json_t *member_or(json_t *object, const char *key, json_t *fresh)
{
    if (json_object_get(object, key) == NULL)
        json_object_set(object, key, fresh);
    json_decref(fresh);
    return json_object_get(object, key);
}

static json_t *string_taken(char *text)
{
    json_t *string = json_string(text);
    free(text);
    return string;
}

static void add_value(json_t *process, const char *time, const char *kind,
                      const struct report_entry *entry, uint64_t value)
{
    json_t *stack = must(json_array());
    char *key = text_of("%s %lu", kind, entry->slot_size);
    for (size_t i = stack_library_depth(entry->stack); i < entry->stack->depth; i++) {
        char *label = frame_label(entry->stack->frames[i]);
        list_append(&key, "\n", label);
        json_array_append_new(stack, string_taken(label));
    }
    json_t *series =
        member_or(json_object_get(process, "series"), key,
                  json_pack("{ss so so s{}}", "kind", kind, "site",
                            string_taken(entry_label(entry)), "stack", stack, "values"));
    json_t *sum = member_or(json_object_get(series, "values"), time, json_integer(0));
    struct gl_amount amount = {.bytes = (uint64_t)json_integer_value(sum)};
    amount_add(&amount, (struct gl_amount){.bytes = value});
    json_integer_set(sum, (json_int_t)amount.bytes);
    free(key);
}

void growth_add(struct growth *growth, struct report *report)
{
    if (report->kind == REPORT_ALLOCS || *report->turned_off != '\0')
        return;
    char key[48], time[24];
    snprintf(key, sizeof key, "%lu %lx", report->pid, report->id);
    snprintf(time, sizeof time, "%020lu", report->time_ms);
    json_t *process =
        member_or(growth->processes, key,
                  json_pack("{ss ss sI s{} s{}}", "program", report->program, "command",
                            report->command, "pid", (json_int_t)report->pid, "moments", "series"));
    json_t *moment = member_or(json_object_get(process, "moments"), time,
                               json_pack("{sI ss}", "time_ms", (json_int_t)report->time_ms, "cause",
                                         cause_names[report->cause]));
    const char *kind = report->kind == REPORT_LEAKS ? "leaked" : "live";
    if (json_object_get(moment, kind) != NULL)
        return; /* the same report in another file */
    json_object_set_new(moment, kind, json_integer((json_int_t)report->total.amount.bytes));
    if (report->has_account)
        json_object_set_new(moment, "resident",
                            json_integer((json_int_t)account_total(&report->account)));
    report_finish(report, BY_BYTES);
    struct bugs bugs = bugs_of(report, report->entries, report->entry_count);
    for (size_t i = 0; i < bugs.count; i++)
        add_value(process, time, kind, bugs.items[i].root, bugs.items[i].total.amount.bytes);
    bugs_free(&bugs);
    bool counted_already = json_object_get(moment, "leaked") && json_object_get(moment, "live");
    for (size_t i = 0; i < report->resource_count && !counted_already; i++) {
        const struct report_entry *entry = report->resources[i];
        struct gl_amount amount = entry->figures.amount;
        add_value(process, time, resource_names[entry->resource], entry,
                  entry->resource == GL_RESOURCE_MAPPING ? amount.bytes : amount.blocks);
    }
}

static json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int compare_by(const void *first, const void *second, void *key)
{
    return COMPARE(integer_at(*(json_t *const *)second, key),
                   integer_at(*(json_t *const *)first, key));
}

/* The first `limit` members by an integer of theirs, falling or rising, as a new array. */
static json_t *sorted(json_t *object, const char *by, bool rising, size_t limit)
{
    json_t **members = must(calloc(json_object_size(object) + 1, sizeof(void *)));
    json_t *member = NULL, *array = must(json_array());
    const char *key = NULL;
    size_t count = 0;
    json_object_foreach(object, key, member) members[count++] = member;
    qsort_r(members, count, sizeof(void *), compare_by, (void *)by);
    for (size_t i = 0; i < count && i < limit; i++)
        json_array_append(array, members[rising ? count - 1 - i : i]);
    free(members);
    return array;
}

/* A stack that a report lacks stood at 0. Where no such report was taken, nothing is known. */
static json_int_t line_up(json_t *series, const json_t *moments)
{
    const char *kind = json_string_value(json_object_get(series, "kind"));
    bool of_blocks = name_index(resource_names, GL_RESOURCE_KINDS, kind) < 0;
    json_t *values = must(json_array());
    json_int_t first = -1, last = 0;
    for (size_t i = 0; i < json_array_size(moments); i++) {
        const json_t *moment = json_array_get(moments, i);
        char time[24];
        snprintf(time, sizeof time, "%020lld", integer_at(moment, "time_ms"));
        bool known = !of_blocks || json_object_get(moment, kind) != NULL;
        last = known ? integer_at(json_object_get(series, "values"), time) : last;
        first = known && first < 0 ? last : first;
        json_array_append_new(values, known ? json_integer(last) : json_null());
    }
    json_object_set_new(series, "values", values);
    json_object_set_new(series, "growth", json_integer(last - first));
    return last - first;
}

json_t *growth_end(struct growth *growth)
{
    json_t *process = NULL, *series = NULL;
    const char *key = NULL, *stack = NULL;
    bool spans_time = false;
    json_object_foreach(growth->processes, key, process)
    {
        json_t *moments = sorted(json_object_get(process, "moments"), "time_ms", true, SIZE_MAX);
        json_object_set_new(process, "moments", moments);
        spans_time |= json_array_size(moments) > 1;
        json_int_t most = 0;
        json_object_foreach(json_object_get(process, "series"), stack, series)
        {
            json_int_t grown = line_up(series, moments);
            most = grown > most ? grown : most;
        }
        json_object_set_new(
            process, "series",
            sorted(json_object_get(process, "series"), "growth", false, GROWTH_SERIES_MAX));
        json_object_set_new(process, "most_growth", json_integer(most));
    }
    json_t *document =
        !spans_time
            ? NULL
            : json_pack("{si ss so}", "version", SAVED_VERSION, "kind", "growth", "processes",
                        sorted(growth->processes, "most_growth", false, SIZE_MAX));
    json_decref(growth->processes);
    free(growth);
    return document;
}
