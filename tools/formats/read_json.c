/* Unknown keys are ignored, and all but those that the first version promised may be missing. */
#include "tools/formats/read.h"

#include "tools/io/terminal.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The three bytes "[]," take over a hundred once parsed, so the size of the file does not bound the
 * memory. */
enum { VALUES_MAX = 12 * 1000 * 1000 };

const struct json_keys json_keys[] = {
    [REPORT_LEAKS] = {"leaked_bytes", "leaked_blocks", "leaks"},
    [REPORT_HEAP] = {"live_bytes", "live_blocks", "sites"},
    [REPORT_ALLOCS] = {"allocated_bytes", "allocated_blocks", "allocations"},
};

/* After the first fault, reading goes on with defaults, and only that fault is reported. */
struct reader {
    struct report *report;
    struct problem *problem;
    bool failed;
    size_t entry; /* from 1, or 0 outside the entries */
    enum entry_list list;
};

static void refuse(struct reader *reader, const char *key, const char *fault)
{
    if (reader->failed)
        return;
    reader->failed = true;
    if (reader->entry == 0)
        complain(reader->problem, "\"%s\" %s", key, fault);
    else
        complain(reader->problem, "entry %zu%s: \"%s\" %s", reader->entry,
                 (const char *[]){"", " of \"in_use\"", " of \"resources\""}[reader->list], key,
                 fault);
}

static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static void require(struct reader *reader, const json_t *object, const char *key)
{
    if (member(object, key) == NULL)
        refuse(reader, key, "is missing");
}

static uint64_t number_up_to(struct reader *reader, const json_t *object, const char *key,
                             uint64_t limit)
{
    const json_t *value = member(object, key);
    json_int_t number = json_integer_value(value);
    if (value != NULL && (!json_is_integer(value) || number < 0))
        refuse(reader, key, "must be a whole number, not below 0");
    else if ((uint64_t)number > limit)
        refuse(reader, key, "is too large");
    return reader->failed ? 0 : (uint64_t)number;
}

static uint64_t number(struct reader *reader, const json_t *object, const char *key)
{
    return number_up_to(reader, object, key, FIGURE_MAX);
}

static bool boolean(struct reader *reader, const json_t *object, const char *key)
{
    const json_t *value = member(object, key);
    if (value != NULL && !json_is_boolean(value))
        refuse(reader, key, "must be true or false");
    return json_is_true(value);
}

static const char *string(struct reader *reader, const json_t *object, const char *key)
{
    const json_t *value = member(object, key);
    if (value != NULL && !json_is_string(value))
        refuse(reader, key, "must be a string");
    return json_string_value(value) ?: "";
}

static uint64_t hexadecimal(struct reader *reader, const json_t *object, const char *key)
{
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(string(reader, object, key), &end, 16);
    if (*end != '\0' || errno == ERANGE)
        refuse(reader, key, "must be a hexadecimal number");
    return value;
}

/* NULL, which jansson takes for an empty array, unless every element has the type. */
static json_t *array_of(struct reader *reader, const json_t *object, const char *key,
                        json_type type)
{
    json_t *array = member(object, key);
    bool good = array == NULL || json_is_array(array);
    for (size_t i = 0; i < json_array_size(array); i++)
        good &= json_typeof(json_array_get(array, i)) == type;
    if (!good)
        refuse(reader, key,
               type == JSON_STRING ? "must be an array of strings" : "must be an array of objects");
    return good ? array : NULL;
}

static struct gl_amount amount(struct reader *reader, const json_t *object, const char *bytes,
                               const char *blocks)
{
    return (struct gl_amount){number(reader, object, bytes), number(reader, object, blocks)};
}

static struct figures read_figures(struct reader *reader, const json_t *object, const char *bytes,
                                   const char *blocks)
{
    require(reader, object, bytes);
    return (struct figures){
        .amount = amount(reader, object, bytes, blocks),
        .previous = amount(reader, object, "previous_bytes", "previous_blocks"),
        .young = amount(reader, object, "young_bytes", "young_blocks"),
        .used = amount(reader, object, "used_bytes", "used_blocks"),
        .inherited = amount(reader, object, "inherited_bytes", "inherited_blocks"),
        .resident_bytes = number(reader, object, "resident_bytes"),
        .estimated = boolean(reader, object, "estimated"),
        .rounded = boolean(reader, object, "rounded"),
    };
}

static void read_texts(struct reader *reader, const json_t *object, const char *key,
                       struct texts *texts)
{
    const json_t *array = array_of(reader, object, key, JSON_STRING);
    for (size_t i = 0; i < json_array_size(array); i++)
        report_append(reader->report, texts, json_string_value(json_array_get(array, i)));
}

static const struct frame *read_frame(struct reader *reader, const json_t *object)
{
    struct frame frame = {
        .function = string(reader, object, "function"),
        .symbol = string(reader, object, "symbol"),
        .file = string(reader, object, "file"),
        .module = string(reader, object, "module"),
        .build_id = string(reader, object, "build_id"),
        .line = (uint32_t)number_up_to(reader, object, "line", UINT32_MAX),
        .inlined = boolean(reader, object, "inlined"),
    };
    frame.offset = hexadecimal(reader, object, "offset");
    return report_frame(reader->report, &frame);
}

static const struct stack *read_stack(struct reader *reader, const json_t *entry)
{
    require(reader, entry, "stack");
    const json_t *array = array_of(reader, entry, "stack", JSON_OBJECT);
    const struct frame *frames[STACK_DEPTH_MAX];
    struct stack stack = {.frames = frames,
                          .truncated = boolean(reader, entry, "truncated"),
                          .inferred = boolean(reader, entry, "inferred")};
    _Static_assert(STACK_DEPTH_MAX == 1024, "the message names the limit");
    if (json_array_size(array) > STACK_DEPTH_MAX)
        refuse(reader, "stack", "has more than 1024 frames");
    for (; !reader->failed && stack.depth < json_array_size(array); stack.depth++)
        frames[stack.depth] = read_frame(reader, json_array_get(array, stack.depth));
    const json_t *allocators = array_of(reader, entry, "allocators", JSON_STRING);
    for (size_t i = 0; i < json_array_size(allocators); i++) {
        const char *name = json_string_value(json_array_get(allocators, i));
        int bit = name_index(allocator_names, ALLOCATORS, name);
        stack.allocators |= bit >= 0 ? 1U << bit : 0;
    }
    return report_stack(reader->report, &stack);
}

static enum gl_leak_kind read_leak_kind(struct reader *reader, const json_t *entry)
{
    require(reader, entry, "direct");
    enum gl_leak_kind plain = boolean(reader, entry, "direct") ? GL_LEAK_DIRECT : GL_LEAK_INDIRECT;
    int kind = name_index(leak_kind_names, LEAK_KINDS, string(reader, entry, "kind"));
    return kind >= 0 ? (enum gl_leak_kind)kind : plain;
}

static void read_shares(struct reader *reader, const json_t *object, struct report_entry *entry)
{
    const json_t *shares = array_of(reader, object, "shares", JSON_OBJECT);
    for (size_t i = 0; reader->report->merged && i < json_array_size(shares); i++) {
        const json_t *share = json_array_get(shares, i);
        size_t process = number(reader, share, "process");
        if (process >= reader->report->process_count) {
            refuse(reader, "process", "is too large");
            return;
        }
        entry->shares = array_grow(entry->shares, entry->share_count, sizeof *entry->shares);
        entry->shares[entry->share_count++] =
            (struct share){.process = process, .amount = amount(reader, share, "bytes", "blocks")};
    }
}

static void read_entry(struct reader *reader, const json_t *entries, size_t index,
                       const struct stack **stacks)
{
    const json_t *object = json_array_get(entries, index);
    require(reader, object, "blocks");
    struct report_entry entry = {.stack = stacks[index],
                                 .slot_size = number(reader, object, "slot_size"),
                                 .on_cycle = boolean(reader, object, "on_cycle"),
                                 .in_use = reader->list == LIST_IN_USE,
                                 .is_resource = reader->list == LIST_RESOURCES,
                                 .figures = read_figures(reader, object, "bytes", "blocks")};
    int resource = name_index(resource_names, GL_RESOURCE_KINDS, string(reader, object, "kind"));
    if (entry.is_resource && resource < 0)
        return; /* a later release's */
    if (entry.is_resource)
        entry.resource = (enum gl_resource_kind)resource;
    else if (reader->report->kind == REPORT_LEAKS && !entry.in_use)
        entry.kind = read_leak_kind(reader, object);
    if (member(object, "owner") != NULL)
        entry.owner = stacks[number_up_to(reader, object, "owner", json_array_size(entries) - 1)];
    struct report_entry *added = report_add(reader->report, &entry);
    if (added->held_by.count == 0)
        read_texts(reader, object, "held_by", &added->held_by);
    read_shares(reader, object, added);
}

static void read_entries(struct reader *reader, const json_t *root, enum entry_list list)
{
    const char *keys[] = {json_keys[reader->report->kind].entries, "in_use", "resources"};
    reader->entry = 0;
    reader->list = list;
    const json_t *entries = array_of(reader, root, keys[list], JSON_OBJECT);
    size_t count = json_array_size(entries);
    /* An owner may come after what it holds, so the stacks are read first. */
    const struct stack **stacks = must(calloc(count + 1, sizeof(void *)));
    for (reader->entry = 1; !reader->failed && reader->entry <= count; reader->entry++)
        stacks[reader->entry - 1] = read_stack(reader, json_array_get(entries, reader->entry - 1));
    for (reader->entry = 1; !reader->failed && reader->entry <= count; reader->entry++)
        read_entry(reader, entries, reader->entry - 1, stacks);
    free(stacks);
}

static void read_processes(struct reader *reader, const json_t *root)
{
    struct report *report = reader->report;
    report->command = report_string(report, string(reader, root, "command"));
    report->id = hexadecimal(reader, root, "id");
    report->forked_from = hexadecimal(reader, root, "forked_from");
    report->origin = hexadecimal(reader, root, "origin");
    report->merged = boolean(reader, root, "merged");
    report->left_out_count = number_up_to(reader, root, "left_out_processes", UINT32_MAX);
    report->clean_count = number_up_to(reader, root, "clean_processes", UINT32_MAX);
    const json_t *rows = array_of(reader, root, "processes", JSON_OBJECT);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        report_add_process(
            report, &(struct process_row){
                        string(reader, row, "program"), string(reader, row, "command"),
                        number(reader, row, "pid"), number(reader, row, "parent_pid"),
                        string(reader, row, "reason"), amount(reader, row, "bytes", "blocks")});
    }
}

static void read_account(struct reader *reader, const json_t *object)
{
    struct gl_raw_account *account = &reader->report->account;
    reader->report->has_account = json_is_object(object);
    account->proportional = number(reader, object, "proportional_bytes");
    account->swapped = number(reader, object, "swapped_bytes");
    account->stored = number(reader, object, "stored_bytes");
    for (size_t part = 0; part < GL_PARTS; part++)
        account->parts[part] = number(reader, member(object, "parts"), part_names[part]);
}

static void read_summary(struct reader *reader, const json_t *root)
{
    struct report *report = reader->report;
    const struct json_keys *keys = &json_keys[report->kind];
    report->program = report_string(report, string(reader, root, "program"));
    report->turned_off = report_string(report, string(reader, root, "turned_off"));
    report->pid = number(reader, root, "pid");
    report->parent_pid = number(reader, root, "parent_pid");
    report->at_exit = boolean(reader, root, "at_exit");
    report->signal = number(reader, root, "signal");
    report->time_ms = number(reader, root, "time_ms");
    report->uptime_ms = number(reader, root, "uptime_ms");
    report->sample_bytes = number(reader, root, "sample_bytes");
    report->total = read_figures(reader, root, keys->bytes, keys->blocks);
    if (report->kind == REPORT_LEAKS)
        require(reader, root, keys->blocks);
    report->reclaimed = amount(reader, root, "reclaimed_bytes", "reclaimed_blocks");
    report->live = amount(reader, root, "live_bytes", "live_blocks");
    report->has_previous = member(root, "since_previous_ms") != NULL;
    report->since_previous_ms = number(reader, root, "since_previous_ms");
    report->compared = boolean(reader, root, "compared");
    int cause = name_index(cause_names, GL_CAUSES, string(reader, root, "cause"));
    report->cause = cause > 0 ? (enum gl_cause)cause : GL_CAUSE_NONE;
    report->young_within_bytes = number(reader, root, "young_within_bytes");
    read_texts(reader, root, "warnings", &report->warnings);
    const json_t *uses = array_of(reader, root, "suppressions", JSON_OBJECT);
    for (size_t i = 0; i < json_array_size(uses); i++) {
        const json_t *use = json_array_get(uses, i);
        report_add_suppressed(report, string(reader, use, "pattern"),
                              amount(reader, use, "bytes", "blocks"));
    }
}

static bool find_kind(const json_t *root, enum report_kind *kind, struct problem *problem)
{
    const json_t *version = member(root, "version");
    if (version == NULL)
        return complain(problem, "not a gleaner report: it has no \"version\"");
    if (!json_is_integer(version))
        return complain(problem, "\"version\" must be a whole number, without quotes or a point");
    if (json_integer_value(version) != SAVED_VERSION)
        return complain(problem, "the report has version %lld, and this gleaner reads version %d",
                        json_integer_value(version), SAVED_VERSION);
    for (*kind = 0; *kind < REPORT_KINDS; ++*kind)
        if (member(root, json_keys[*kind].entries) != NULL)
            return true;
    return complain(problem, "not a report by stack: it has no \"leaks\", \"sites\" or "
                             "\"allocations\"");
}

static bool has_too_many_values(struct bytes text)
{
    size_t values = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.size && values <= VALUES_MAX; i++) {
        char next = text.data[i];
        if (quoted && next == '\\')
            i++;
        else if (next == '"')
            quoted = !quoted;
        else if (!quoted)
            values += next == ',' || next == '[' || next == '{';
    }
    return values > VALUES_MAX;
}

static int count_lines(struct bytes text)
{
    int count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

json_t *parse_saved(struct bytes text, struct problem *problem)
{
    text = input_without_bom(text);
    if (has_too_many_values(text)) {
        complain(problem, "the report has more than %d values", VALUES_MAX);
        return NULL;
    }
    json_t *documents = must(json_array());
    size_t done = 0;
    do {
        json_error_t error;
        json_t *root =
            json_loadb(text.data + done, text.size - done, JSON_DISABLE_EOF_CHECK, &error);
        if (root == NULL) {
            complain(problem, "not a JSON report: line %d, column %d: %s",
                     error.line + count_lines((struct bytes){text.data, done}), error.column,
                     error.text);
            json_decref(documents);
            return NULL;
        }
        json_array_append_new(documents, root);
        for (done += (size_t)error.position;
             done < text.size && isspace((unsigned char)text.data[done]);)
            done++;
    } while (done < text.size);
    return documents;
}

struct report *read_json(const json_t *root, struct problem *problem)
{
    enum report_kind kind = REPORT_LEAKS;
    if (!find_kind(root, &kind, problem))
        return NULL;
    struct reader reader = {.report = report_new(kind), .problem = problem};
    read_summary(&reader, root);
    read_processes(&reader, root);
    read_account(&reader, member(root, "account"));
    read_entries(&reader, root, LIST_ENTRIES);
    if (kind == REPORT_LEAKS)
        read_entries(&reader, root, LIST_IN_USE);
    read_entries(&reader, root, LIST_RESOURCES);
    if (!reader.failed)
        return reader.report;
    report_free(reader.report);
    return NULL;
}
