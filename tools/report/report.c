#include "tools/report/report.h"

#include "tools/io/terminal.h"

#include <jansson.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

const char *const report_kind_names[] = {"leaks", "heap", "allocs"};
const char *const measure_names[] = {"bytes", "blocks", "growth", "young"};
const char *const leak_kind_names[] = {"direct", "indirect", "cycle", "reclaimed", "parked"};
const char *const resource_names[] = {"mapping", "thread", "descriptor"};
const char *const part_names[] = {"live",      "leaked", "parked", "free",   "stacks",
                                  "anonymous", "shared", "files",  "gleaner"};
const char *const cause_names[] = {"request", "timer", "growth", "no_memory"};
const char own_allocator[] = "its own allocator";
const char *const allocator_names[] = {"malloc", "calloc", "realloc", "memalign"};

typedef int comparison(const void *a, const void *b);

void *array_grow(void *array, size_t count, size_t element_size)
{
    bool full = (count & (count - 1)) == 0; /* the capacity is a power of two */
    return full ? must(reallocarray(array, count > 0 ? 2 * count : 1, element_size)) : array;
}

int name_index(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

struct report *report_new(enum report_kind kind)
{
    struct report *report = must(calloc(1, sizeof *report));
    report->kind = kind;
    report->program = report->command = report->turned_off = report->lsan.file = "";
    report->lsan.raw.exit_code = -1;
    return report;
}

static void keep_key(void *key)
{
    (void)key;
}

static void free_entry(void *entry)
{
    free(((struct report_entry *)entry)->held_by.items);
    free(((struct report_entry *)entry)->shares);
}

void report_free(struct report *report)
{
    if (report == NULL)
        return;
    tdestroy(report->text_set, keep_key);
    tdestroy(report->frame_set, keep_key);
    tdestroy(report->stack_set, keep_key);
    tdestroy(report->entry_set, free_entry);
    arena_free(&report->memory);
    free(report->entries);
    free(report->in_use);
    free(report->resources);
    free(report->processes);
    free(report->warnings.items);
    free(report->suppressed);
    for (size_t i = 0; i < GL_SUPPRESSION_SOURCES; i++)
        free(report->lsan.suppressions[i].data);
    free(report);
}

static void *find(void *const *set, const void *key, comparison *compare)
{
    void **found = tfind(key, set, compare);
    return found != NULL ? *found : NULL;
}

static void *insert(void **set, const void *key, comparison *compare)
{
    return *(void **)must(tsearch(key, set, compare));
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

static char *escape_high_bytes(const char *string)
{
    char *escaped = must(malloc(4 * strlen(string) + 1));
    char *end = escaped;
    for (const unsigned char *at = (const unsigned char *)string; *at != '\0'; at++)
        end += snprintf(end, sizeof "\\xff", *at > 0x7f ? "\\x%02x" : "%c", *at);
    *end = '\0';
    return escaped;
}

const char *report_string(struct report *report, const char *string)
{
    const char *text = find(&report->text_set, string, compare_texts);
    if (text != NULL)
        return text;
    json_t *as_utf8 = json_string(string);
    char *valid = as_utf8 != NULL ? must(strdup(string)) : escape_high_bytes(string);
    json_decref(as_utf8);
    text = find(&report->text_set, valid, compare_texts);
    if (text == NULL)
        text = insert(&report->text_set, arena_copy(&report->memory, valid, strlen(valid) + 1),
                      compare_texts);
    free(valid);
    return text;
}

const char *report_text(struct report *report, const char *bytes, size_t size)
{
    char *string = must(strndup(bytes, size));
    const char *text = report_string(report, string);
    free(string);
    return text;
}

void report_append(struct report *report, struct texts *texts, const char *string)
{
    texts->items = array_grow(texts->items, texts->count, sizeof *texts->items);
    texts->items[texts->count++] = report_string(report, string);
}

static int compare_keys(const uint64_t *a, const uint64_t *b, size_t count)
{
    return memcmp(a, b, count * sizeof *a);
}

enum { FRAME_KEY_WORDS = 7, ENTRY_KEY_WORDS = 7 };

static const uint64_t *frame_key(const struct frame *frame, uint64_t key[static FRAME_KEY_WORDS])
{
    const uint64_t words[FRAME_KEY_WORDS] = {
        (uintptr_t)frame->function,
        (uintptr_t)frame->file,
        (uintptr_t)frame->module,
        (uintptr_t)frame->build_id,
        frame->line,
        frame->line > 0 ? 0 : frame->offset,
        frame->inlined,
    };
    return memcpy(key, words, sizeof words);
}

static int compare_frames(const void *a, const void *b)
{
    uint64_t keys[2][FRAME_KEY_WORDS];
    return compare_keys(frame_key(a, keys[0]), frame_key(b, keys[1]), FRAME_KEY_WORDS);
}

const struct frame *report_frame(struct report *report, const struct frame *frame)
{
    struct frame own = *frame;
    own.function = report_string(report, frame->function);
    own.file = report_string(report, frame->file);
    own.module = report_string(report, frame->module);
    own.build_id = report_string(report, frame->build_id);
    const struct frame *found = find(&report->frame_set, &own, compare_frames);
    if (found != NULL)
        return found;
    bool distinct = frame->symbol != NULL && strcmp(frame->symbol, frame->function) != 0;
    own.symbol = report_string(report, distinct ? frame->symbol : "");
    own.id = report->frame_count++;
    return insert(&report->frame_set, arena_copy(&report->memory, &own, sizeof own),
                  compare_frames);
}

static int compare_stacks(const void *first, const void *second)
{
    const struct stack *a = first;
    const struct stack *b = second;
    if (a->depth != b->depth)
        return COMPARE(a->depth, b->depth);
    for (size_t i = 0; i < a->depth; i++)
        if (a->frames[i] != b->frames[i])
            return COMPARE(a->frames[i]->id, b->frames[i]->id);
    return COMPARE(a->truncated, b->truncated) ?: COMPARE(a->inferred, b->inferred);
}

const struct stack *report_stack(struct report *report, const struct stack *stack)
{
    struct stack *found = find(&report->stack_set, stack, compare_stacks);
    if (found != NULL) {
        found->allocators |= stack->allocators;
        return found;
    }
    struct stack own = *stack;
    own.frames = stack->depth > 0
                     ? arena_copy(&report->memory, own.frames, own.depth * sizeof(void *))
                     : NULL;
    own.id = report->stack_count++;
    return insert(&report->stack_set, arena_copy(&report->memory, &own, sizeof own),
                  compare_stacks);
}

const struct stack *report_adopt_stack(struct report *report, const struct stack *foreign)
{
    const struct frame *frames[STACK_DEPTH_MAX];
    struct stack stack = *foreign;
    for (size_t i = 0; i < stack.depth; i++)
        frames[i] = report_frame(report, foreign->frames[i]);
    stack.frames = frames;
    return report_stack(report, &stack);
}

static const uint64_t *entry_key(const struct report_entry *entry,
                                 uint64_t key[static ENTRY_KEY_WORDS])
{
    const uint64_t words[ENTRY_KEY_WORDS] = {(uintptr_t)entry->stack,
                                             (uintptr_t)entry->owner,
                                             entry->slot_size,
                                             entry->kind,
                                             entry->on_cycle,
                                             entry->in_use,
                                             entry->is_resource + entry->resource};
    return memcpy(key, words, sizeof words);
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t keys[2][ENTRY_KEY_WORDS];
    return compare_keys(entry_key(a, keys[0]), entry_key(b, keys[1]), ENTRY_KEY_WORDS);
}

static uint64_t saturating_sum(uint64_t sum, uint64_t term)
{
    return term > FIGURE_MAX - sum ? FIGURE_MAX : sum + term;
}

void amount_add(struct gl_amount *sum, struct gl_amount term)
{
    sum->bytes = saturating_sum(sum->bytes, term.bytes);
    sum->blocks = saturating_sum(sum->blocks, term.blocks);
}

void figures_add(struct figures *sum, const struct figures *term)
{
    amount_add(&sum->amount, term->amount);
    amount_add(&sum->previous, term->previous);
    amount_add(&sum->young, term->young);
    amount_add(&sum->used, term->used);
    amount_add(&sum->inherited, term->inherited);
    sum->resident_bytes = saturating_sum(sum->resident_bytes, term->resident_bytes);
    sum->estimated |= term->estimated;
    sum->rounded |= term->rounded;
}

int64_t figures_measure(const struct figures *figures, enum measure measure)
{
    switch (measure) {
    case BY_BLOCKS:
        return (int64_t)figures->amount.blocks;
    case BY_GROWTH:
        return (int64_t)figures->amount.bytes - (int64_t)figures->previous.bytes;
    case BY_YOUNG:
        return (int64_t)figures->young.blocks;
    default:
        return (int64_t)figures->amount.bytes;
    }
}

uint64_t account_total(const struct gl_raw_account *account)
{
    uint64_t total = 0;
    for (size_t part = 0; part < GL_PARTS; part++)
        total = saturating_sum(total, account->parts[part]);
    return total;
}

void account_add(struct gl_raw_account *sum, const struct gl_raw_account *term)
{
    sum->proportional = saturating_sum(sum->proportional, term->proportional);
    sum->swapped = saturating_sum(sum->swapped, term->swapped);
    sum->stored = saturating_sum(sum->stored, term->stored);
    for (size_t part = 0; part < GL_PARTS; part++)
        sum->parts[part] = saturating_sum(sum->parts[part], term->parts[part]);
}

struct entries report_list(const struct report *report, enum entry_list list)
{
    if (list == LIST_RESOURCES)
        return (struct entries){report->resources, report->resource_count};
    return list == LIST_IN_USE ? (struct entries){report->in_use, report->in_use_count}
                               : (struct entries){report->entries, report->entry_count};
}

static size_t *count_of(struct report *report, enum entry_list list)
{
    size_t *counts[] = {&report->entry_count, &report->in_use_count, &report->resource_count};
    return counts[list];
}

void report_filter(struct report *report, enum entry_list list,
                   bool (*keep)(const struct report_entry *entry))
{
    struct entries entries = report_list(report, list);
    size_t kept = 0;
    for (size_t i = 0; i < entries.count; i++)
        if (keep(entries.items[i]))
            entries.items[kept++] = entries.items[i];
    *count_of(report, list) = kept;
}

size_t report_add_process(struct report *report, const struct process_row *row)
{
    report->processes = array_grow(report->processes, report->process_count, sizeof *row);
    struct process_row *own = &report->processes[report->process_count];
    *own = *row;
    own->program = report_string(report, row->program);
    own->command = report_string(report, row->command);
    own->unchecked = report_string(report, row->unchecked);
    return report->process_count++;
}

size_t report_unchecked_count(const struct report *report)
{
    size_t count = 0;
    for (size_t i = 0; i < report->process_count; i++)
        count += *report->processes[i].unchecked != '\0';
    return count;
}

void report_turn_off(struct report *report, const char *cause)
{
    report->turned_off = cause;
    report->entry_count = report->in_use_count = report->resource_count = 0;
    report->total = (struct figures){0};
    report->reclaimed = (struct gl_amount){0};
}

bool report_has_leaks(const struct report *report)
{
    return report->kind == REPORT_LEAKS &&
           (report->total.amount.blocks > 0 || (report->strict && report->resource_count > 0));
}

struct report_entry *report_add(struct report *report, const struct report_entry *entry)
{
    struct report_entry ***lists[] = {&report->entries, &report->in_use, &report->resources};
    enum entry_list which = entry->is_resource ? LIST_RESOURCES
                            : entry->in_use    ? LIST_IN_USE
                                               : LIST_ENTRIES;
    struct report_entry ***list = lists[which];
    size_t *count = count_of(report, which);
    struct report_entry key = {.stack = entry->stack,
                               .owner = entry->owner,
                               .slot_size = entry->slot_size,
                               .kind = entry->kind,
                               .on_cycle = entry->on_cycle,
                               .in_use = entry->in_use,
                               .is_resource = entry->is_resource,
                               .resource = entry->resource,
                               .arrival = *count};
    struct report_entry *own = find(&report->entry_set, &key, compare_entries);
    if (own == NULL) {
        own = insert(&report->entry_set, arena_copy(&report->memory, &key, sizeof key),
                     compare_entries);
        *list = array_grow(*list, *count, sizeof(void *));
        (*list)[(*count)++] = own;
    }
    figures_add(&own->figures, &entry->figures);
    return own;
}

void report_add_suppressed(struct report *report, const char *pattern, struct gl_amount amount)
{
    for (size_t i = 0; report->merged && i < report->suppressed_count; i++) {
        if (strcmp(report->suppressed[i].pattern, pattern) == 0) {
            amount_add(&report->suppressed[i].amount, amount);
            return;
        }
    }
    report->suppressed =
        array_grow(report->suppressed, report->suppressed_count, sizeof *report->suppressed);
    report->suppressed[report->suppressed_count++] =
        (struct suppression_use){report_string(report, pattern), amount};
}

void report_infer_owners(struct report *report)
{
    struct candidate {
        struct report_entry *entry;
        size_t count;
    } *by_stack = must(calloc(report->stack_count + 1, sizeof *by_stack));
    for (size_t i = 0; i < report->entry_count; i++) {
        struct report_entry *entry = report->entries[i];
        if (entry->owner != NULL && entry->stack->depth > 0) {
            by_stack[entry->stack->id].entry = entry;
            by_stack[entry->stack->id].count++;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        struct report_entry *entry = report->entries[i];
        struct candidate owned = by_stack[entry->stack->id];
        if (entry->kind == GL_LEAK_INDIRECT && entry->owner == NULL && owned.count == 1)
            figures_add(&owned.entry->figures, &entry->figures);
        else
            report->entries[kept++] = entry;
    }
    report->entry_count = kept;
    free(by_stack);
}

void amount_subtract(struct gl_amount *amount, struct gl_amount part)
{
    amount->bytes -= part.bytes < amount->bytes ? part.bytes : amount->bytes;
    amount->blocks -= part.blocks < amount->blocks ? part.blocks : amount->blocks;
}

void report_lower_total(struct report *report, const struct figures *removed)
{
    if (!removed->estimated) {
        amount_subtract(&report->total.amount, removed->amount);
        amount_subtract(&report->total.previous, removed->previous);
        amount_subtract(&report->total.inherited, removed->inherited);
        return;
    }
    /* Subtracting an estimate from the exact total could hide or invent leaks, so add up what
     * remains. */
    report->total = (struct figures){.rounded = report->total.rounded};
    for (size_t i = 0; i < report->entry_count; i++)
        figures_add(&report->total, &report->entries[i]->figures);
}

void report_set_apart(struct report *report)
{
    bool *used = must(calloc(report->stack_count + 1, sizeof *used));
    for (size_t i = 0; i < report->in_use_count; i++)
        used[report->in_use[i]->stack->id] = report->in_use[i]->stack->depth > 0;
    struct figures removed = {0};
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        struct report_entry *entry = report->entries[i];
        bool itself = used[entry->stack->id];
        if (!itself && (entry->owner == NULL || !used[entry->owner->id])) {
            report->entries[kept++] = entry;
            continue;
        }
        figures_add(&removed, &entry->figures);
        report_add(report, &(struct report_entry){.stack = entry->stack,
                                                  .owner = itself ? NULL : entry->owner,
                                                  .slot_size = entry->slot_size,
                                                  .in_use = true,
                                                  .figures = entry->figures});
    }
    report->entry_count = kept;
    report_lower_total(report, &removed);
    free(used);
}

struct gl_amount report_amount_of(const struct report *report, enum gl_leak_kind kind)
{
    struct gl_amount sum = {0};
    for (size_t i = 0; i < report->entry_count; i++)
        if (report->entries[i]->kind == kind)
            amount_add(&sum, report->entries[i]->figures.amount);
    return sum;
}

struct figures report_in_use_total(const struct report *report)
{
    struct figures sum = {0};
    for (size_t i = 0; i < report->in_use_count; i++)
        figures_add(&sum, &report->in_use[i]->figures);
    return sum;
}

int figures_compare(const struct figures *a, const struct figures *b, enum measure order)
{
    const enum measure measures[] = {order, BY_BYTES, BY_BLOCKS};
    for (size_t i = 0; i < sizeof measures / sizeof *measures; i++) {
        int64_t of_a = figures_measure(a, measures[i]);
        int64_t of_b = figures_measure(b, measures[i]);
        if (of_a != of_b)
            return COMPARE(of_b, of_a);
    }
    return 0;
}

static int compare_ranks(const void *first, const void *second, void *order)
{
    const struct report_entry *a = *(struct report_entry *const *)first;
    const struct report_entry *b = *(struct report_entry *const *)second;
    return figures_compare(&a->figures, &b->figures, *(enum measure *)order)
               ?: COMPARE(a->arrival, b->arrival);
}

/* Entries with a stack come first, and then those with the most blocks seen in use. */
static int compare_uses(const void *first, const void *second, void *order)
{
    const struct report_entry *a = *(struct report_entry *const *)first;
    const struct report_entry *b = *(struct report_entry *const *)second;
    if ((a->stack->depth > 0) != (b->stack->depth > 0))
        return COMPARE(b->stack->depth, a->stack->depth);
    return COMPARE(b->figures.used.blocks, a->figures.used.blocks)
               ?: compare_ranks(first, second, order);
}

/* Keeps a saved report small enough to be opened again. The figures still add up. Returns the
 * number of frames kept, which is at most `room`. */
static size_t fold_smallest(struct report *report, struct report_entry **entries, size_t *count,
                            size_t room)
{
    size_t kept = 0, frames = 0;
    for (; kept < *count && frames + entries[kept]->stack->depth <= room; kept++)
        frames += entries[kept]->stack->depth;
    if (kept == *count)
        return frames;
    struct report_entry rest[LEAK_KINDS] = {{0}};
    bool in_use = entries[kept]->in_use;
    for (size_t i = kept; i < *count; i++)
        figures_add(&rest[entries[i]->kind].figures, &entries[i]->figures);
    char *warning = text_of("The %zu smallest entries are added up without their stacks, since a "
                            "report holds at most %d frames.",
                            *count - kept, REPORT_FRAMES_MAX);
    report_append(report, &report->warnings, warning);
    free(warning);
    *count = kept;
    for (enum gl_leak_kind kind = 0; kind <= GL_LEAK_PARKED; kind++) {
        if (rest[kind].figures.amount.blocks == 0 && rest[kind].figures.used.blocks == 0)
            continue;
        rest[kind].stack = report_stack(report, &(struct stack){0});
        rest[kind].kind = kind;
        rest[kind].in_use = in_use;
        entries[(*count)++] = arena_copy(&report->memory, &rest[kind], sizeof *rest);
    }
    return frames;
}

void report_finish(struct report *report, enum measure order)
{
    report->order = order;
    if (report->entry_count > 0)
        qsort_r(report->entries, report->entry_count, sizeof(void *), compare_ranks, &order);
    if (report->in_use_count > 0)
        qsort_r(report->in_use, report->in_use_count, sizeof(void *), compare_uses, &order);
    if (report->resource_count > 0)
        qsort_r(report->resources, report->resource_count, sizeof(void *), compare_ranks, &order);
    if (report->resource_count > RESOURCES_MAX)
        report->resource_count = RESOURCES_MAX;
    size_t taken =
        fold_smallest(report, report->in_use, &report->in_use_count, REPORT_FRAMES_MAX / 2);
    fold_smallest(report, report->entries, &report->entry_count, REPORT_FRAMES_MAX - taken);
}
