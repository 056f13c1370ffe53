#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"

#include <stdlib.h>

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static void set_amount(json_t *object, const char *bytes, const char *blocks,
                       struct gl_amount amount)
{
    set_number(object, bytes, amount.bytes);
    set_number(object, blocks, amount.blocks);
}

static void set_details(json_t *object, const struct report *report, const struct figures *figures,
                        bool has_previous)
{
    json_object_set_new(object, "estimated", json_boolean(figures->estimated));
    json_object_set_new(object, "rounded", json_boolean(figures->rounded));
    if (has_previous) {
        set_amount(object, "previous_bytes", "previous_blocks", figures->previous);
        json_object_set_new(object, "growth_bytes",
                            json_integer(figures_measure(figures, BY_GROWTH)));
    }
    if (report->kind == REPORT_ALLOCS)
        set_amount(object, "young_bytes", "young_blocks", figures->young);
    if (figures->inherited.blocks > 0)
        set_amount(object, "inherited_bytes", "inherited_blocks", figures->inherited);
}

json_t *texts_json(const struct texts *texts)
{
    json_t *array = must(json_array());
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_string(texts->items[i]));
    return array;
}

static json_t *frame_json(const struct frame *frame)
{
    json_t *object = must(json_pack("{ss ss sI ss so}", "function", frame->function, "file",
                                    frame->file, "line", (json_int_t)frame->line, "module",
                                    frame->module, "offset", json_sprintf("0x%lx", frame->offset)));
    if (*frame->build_id != '\0')
        json_object_set_new(object, "build_id", json_string(frame->build_id));
    if (*frame->symbol != '\0')
        json_object_set_new(object, "symbol", json_string(frame->symbol));
    if (frame->inlined)
        json_object_set_new(object, "inlined", json_true());
    return object;
}

/* What the writer knows of each stack and frame, by id. */
struct shared {
    size_t *places;  /* 1 + the index of an entry with the stack, or 0 */
    json_t **frames; /* one object serves every use */
};

static json_t *stack_json(const struct stack *stack, struct shared *shared)
{
    json_t *array = must(json_array());
    for (size_t i = 0; i < stack->depth; i++) {
        json_t **frame = &shared->frames[stack->frames[i]->id];
        if (*frame == NULL)
            *frame = frame_json(stack->frames[i]);
        json_array_append(array, *frame);
    }
    return array;
}

static json_t *allocators_json(const struct stack *stack)
{
    json_t *array = must(json_array());
    for (unsigned bit = 0; bit < ALLOCATORS; bit++)
        if (stack->allocators & 1U << bit)
            json_array_append_new(array, json_string(allocator_names[bit]));
    return array;
}

static json_t *shares_json(const struct report_entry *entry)
{
    json_t *array = must(json_array());
    for (size_t i = 0; i < entry->share_count; i++) {
        json_t *share = must(json_object());
        set_number(share, "process", entry->shares[i].process);
        set_amount(share, "bytes", "blocks", entry->shares[i].amount);
        json_array_append_new(array, share);
    }
    return array;
}

static json_t *entry_json(const struct report *report, const struct report_entry *entry,
                          struct shared *shared)
{
    json_t *object = must(json_object());
    set_amount(object, "bytes", "blocks", entry->figures.amount);
    if (entry->is_resource) {
        json_object_set_new(object, "kind", json_string(resource_names[entry->resource]));
        set_number(object, "resident_bytes", entry->figures.resident_bytes);
    } else if (entry->in_use) {
        set_amount(object, "used_bytes", "used_blocks", entry->figures.used);
    } else if (report->kind == REPORT_LEAKS) {
        json_object_set_new(object, "direct", json_boolean(entry->kind != GL_LEAK_INDIRECT));
        json_object_set_new(object, "kind", json_string(leak_kind_names[entry->kind]));
    }
    if (entry->owner != NULL && shared->places[entry->owner->id] > 0)
        set_number(object, "owner", shared->places[entry->owner->id] - 1);
    if (entry->on_cycle)
        json_object_set_new(object, "on_cycle", json_true());
    set_details(object, report, &entry->figures,
                entry->is_resource ? report->compared : report->has_previous);
    if (entry->slot_size > 0)
        set_number(object, "slot_size", entry->slot_size);
    if (report->merged)
        json_object_set_new(object, "shares", shares_json(entry));
    if (entry->stack->inferred)
        json_object_set_new(object, "inferred", json_true());
    if (report->kind == REPORT_HEAP && !entry->is_resource)
        json_object_set_new(object, "held_by", texts_json(&entry->held_by));
    if (entry->stack->allocators != 0)
        json_object_set_new(object, "allocators", allocators_json(entry->stack));
    if (entry->stack->truncated)
        json_object_set_new(object, "truncated", json_true());
    json_object_set_new(object, "stack", stack_json(entry->stack, shared));
    return object;
}

json_t *entries_json(const struct report *report, struct report_entry *const *entries, size_t count)
{
    struct shared shared = {must(calloc(report->stack_count + 1, sizeof(size_t))),
                            must(calloc(report->frame_count + 1, sizeof(void *)))};
    for (size_t i = 0; i < count; i++) {
        size_t *place = &shared.places[entries[i]->stack->id];
        if (*place == 0 || entries[i]->kind != GL_LEAK_INDIRECT)
            *place = i + 1;
    }
    json_t *array = must(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, entry_json(report, entries[i], &shared));
    for (size_t i = 0; i < report->frame_count; i++)
        json_decref(shared.frames[i]);
    free(shared.frames);
    free(shared.places);
    return array;
}

static void set_leak_summary(json_t *root, const struct report *report)
{
    set_amount(root, "reclaimed_bytes", "reclaimed_blocks", report->reclaimed);
    set_amount(root, "parked_bytes", "parked_blocks", report_amount_of(report, GL_LEAK_PARKED));
    set_amount(root, "in_use_bytes", "in_use_blocks", report_in_use_total(report).amount);
    set_amount(root, "live_bytes", "live_blocks", report->live);
    json_t *uses = must(json_array());
    for (size_t i = 0; i < report->suppressed_count; i++) {
        json_t *use = must(json_pack("{ss}", "pattern", report->suppressed[i].pattern));
        set_amount(use, "bytes", "blocks", report->suppressed[i].amount);
        json_array_append_new(uses, use);
    }
    json_object_set_new(root, "suppressions", uses);
}

static json_t *process_json(const struct report *report, const struct process_row *row)
{
    bool checked = *row->unchecked == '\0';
    json_t *object =
        must(json_pack("{ss ss sb ss*}", "program", row->program, "command", row->command,
                       "checked", checked, "reason", checked ? NULL : row->unchecked));
    set_number(object, "pid", row->pid);
    set_number(object, "parent_pid", row->parent_pid);
    if (checked && report->merged)
        set_amount(object, "bytes", "blocks", row->share);
    return object;
}

static void set_processes(json_t *root, const struct report *report)
{
    json_object_set_new(root, "command", json_string(report->command));
    if (report->id != 0)
        json_object_set_new(root, "id", json_sprintf("%lx", report->id));
    if (report->forked_from != 0)
        json_object_set_new(root, "forked_from", json_sprintf("%lx", report->forked_from));
    if (report->origin != 0)
        json_object_set_new(root, "origin", json_sprintf("%lx", report->origin));
    if (*report->turned_off != '\0')
        json_object_set_new(root, "turned_off", json_string(report->turned_off));
    json_object_set_new(root, "merged", json_boolean(report->merged));
    set_number(root, "left_out_processes", report->left_out_count);
    set_number(root, "clean_processes", report->clean_count);
    json_t *rows = must(json_array());
    for (size_t i = 0; i < report->process_count; i++)
        json_array_append_new(rows, process_json(report, &report->processes[i]));
    json_object_set_new(root, "processes", rows);
}

static json_t *account_json(const struct gl_raw_account *account)
{
    json_t *object = must(json_object()), *parts = must(json_object());
    set_number(object, "resident_bytes", account_total(account));
    set_number(object, "proportional_bytes", account->proportional);
    set_number(object, "swapped_bytes", account->swapped);
    set_number(object, "stored_bytes", account->stored);
    for (size_t part = 0; part < GL_PARTS; part++)
        set_number(parts, part_names[part], account->parts[part]);
    json_object_set_new(object, "parts", parts);
    return object;
}

void write_json(FILE *stream, const struct report *report)
{
    const struct json_keys *keys = &json_keys[report->kind];
    json_t *root = must(json_pack("{si ss ss sb}", "version", SAVED_VERSION, "kind",
                                  report_kind_names[report->kind], "program", report->program,
                                  "at_exit", report->at_exit));
    set_number(root, "pid", report->pid);
    set_number(root, "parent_pid", report->parent_pid);
    set_number(root, "signal", report->signal);
    set_number(root, "time_ms", report->time_ms);
    set_number(root, "uptime_ms", report->uptime_ms);
    set_number(root, "sample_bytes", report->sample_bytes);
    set_amount(root, keys->bytes, keys->blocks, report->total.amount);
    set_details(root, report, &report->total, report->has_previous);
    if (report->has_previous)
        set_number(root, "since_previous_ms", report->since_previous_ms);
    if (report->kind == REPORT_LEAKS)
        set_leak_summary(root, report);
    if (report->kind == REPORT_ALLOCS)
        set_number(root, "young_within_bytes", report->young_within_bytes);
    if (report->compared)
        json_object_set_new(root, "compared", json_true());
    if (report->cause != GL_CAUSE_NONE)
        json_object_set_new(root, "cause", json_string(cause_names[report->cause]));
    set_processes(root, report);
    if (report->has_account)
        json_object_set_new(root, "account", account_json(&report->account));
    json_object_set_new(root, "warnings", texts_json(&report->warnings));
    json_object_set_new(root, keys->entries,
                        entries_json(report, report->entries, report->entry_count));
    if (report->kind == REPORT_LEAKS)
        json_object_set_new(root, "in_use",
                            entries_json(report, report->in_use, report->in_use_count));
    if (report->kind != REPORT_ALLOCS)
        json_object_set_new(root, "resources",
                            entries_json(report, report->resources, report->resource_count));
    /* One line, so that the reports of a process tree can share a stream. */
    json_dumpf(root, stream, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', stream);
    json_decref(root);
}
