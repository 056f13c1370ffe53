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

static void set_details(json_t *object, const struct report *report, const struct figures *figures)
{
    json_object_set_new(object, "estimated", json_boolean(figures->estimated));
    json_object_set_new(object, "rounded", json_boolean(figures->rounded));
    if (report->has_previous) {
        set_amount(object, "previous_bytes", "previous_blocks", figures->previous);
        json_object_set_new(object, "growth_bytes",
                            json_integer(figures_measure(figures, BY_GROWTH)));
    }
    if (report->kind == REPORT_ALLOCS)
        set_amount(object, "young_bytes", "young_blocks", figures->young);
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

static json_t *entry_json(const struct report *report, const struct report_entry *entry,
                          struct shared *shared)
{
    json_t *object = must(json_object());
    set_amount(object, "bytes", "blocks", entry->figures.amount);
    if (entry->in_use) {
        set_amount(object, "used_bytes", "used_blocks", entry->figures.used);
    } else if (report->kind == REPORT_LEAKS) {
        json_object_set_new(object, "direct", json_boolean(entry->kind != GL_LEAK_INDIRECT));
        json_object_set_new(object, "kind", json_string(leak_kind_names[entry->kind]));
    }
    if (entry->owner != NULL && shared->places[entry->owner->id] > 0)
        set_number(object, "owner", shared->places[entry->owner->id] - 1);
    if (entry->on_cycle)
        json_object_set_new(object, "on_cycle", json_true());
    set_details(object, report, &entry->figures);
    if (entry->slot_size > 0)
        set_number(object, "slot_size", entry->slot_size);
    if (report->kind == REPORT_HEAP)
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
    if (*report->turned_off != '\0')
        json_object_set_new(root, "turned_off", json_string(report->turned_off));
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
    set_details(root, report, &report->total);
    if (report->has_previous)
        set_number(root, "since_previous_ms", report->since_previous_ms);
    if (report->kind == REPORT_LEAKS)
        set_leak_summary(root, report);
    if (report->kind == REPORT_ALLOCS)
        set_number(root, "young_within_bytes", report->young_within_bytes);
    json_object_set_new(root, "warnings", texts_json(&report->warnings));
    json_object_set_new(root, keys->entries,
                        entries_json(report, report->entries, report->entry_count));
    if (report->kind == REPORT_LEAKS)
        json_object_set_new(root, "in_use",
                            entries_json(report, report->in_use, report->in_use_count));
    /* One line, so that the reports of a process tree can share a stream. */
    json_dumpf(root, stream, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', stream);
    json_decref(root);
}
