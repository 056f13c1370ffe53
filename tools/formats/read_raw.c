#include "tools/formats/read.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"
#include "tools/symbols/raw_stacks.h"

#include <stdlib.h>
#include <string.h>

enum { NS_PER_MS = 1000000, PARTNERS_MAX = 256 };
enum { PILE_OF_DESCRIPTORS = 10 }; /* any program has a few open */

static const enum gl_record_type totals_types[REPORT_KINDS] = {
    GL_RECORD_LEAK_TOTALS, GL_RECORD_HEAP_TOTALS, GL_RECORD_ALLOC_TOTALS};

static uint64_t bounded(uint64_t figure)
{
    return figure < FIGURE_MAX ? figure : FIGURE_MAX;
}

static struct figures figures_of(struct gl_amount amount, uint32_t flags)
{
    struct figures figures = {.estimated = flags & GL_FIGURE_ESTIMATED,
                              .rounded = flags & GL_FIGURE_ROUNDED};
    amount_add(&figures.amount, amount);
    return figures;
}

static void read_process(struct report *report, const struct record *record)
{
    struct gl_raw_process raw;
    record_read(record, &raw, sizeof raw);
    report->program = report_text(report, record->tail.data, record->tail.size);
    report->pid = raw.pid;
    report->parent_pid = raw.parent_pid;
    report->at_exit = raw.at_exit;
    report->signal = raw.signal;
    report->time_ms = raw.unix_time_ns / NS_PER_MS;
    report->uptime_ms = raw.uptime_ns / NS_PER_MS;
    report->sample_bytes = bounded(raw.sample_bytes);
    report->id = raw.id;
    report->forked_from = raw.forked_from;
    report->origin = raw.origin;
    report->forks = raw.forks;
    report->cause = raw.cause < GL_CAUSES ? raw.cause : GL_CAUSE_NONE;
    if (raw.unseen)
        report->turned_off = own_allocator;
}

static void read_command(struct report *report, const struct record *record)
{
    char *command = command_line(record->tail);
    report->command = report_string(report, command);
    free(command);
}

static void read_account(struct report *report, const struct record *record)
{
    struct gl_raw_account raw;
    record_read(record, &raw, sizeof raw);
    account_add(&report->account, &raw);
    report->has_account = true;
}

static void set_previous(struct report *report, struct gl_amount previous, uint64_t since_ns)
{
    report->has_previous = since_ns > 0;
    report->since_previous_ms = since_ns / NS_PER_MS;
    if (report->has_previous)
        amount_add(&report->total.previous, previous);
}

static void read_totals(struct report *report, const struct record *record)
{
    if (report->kind == REPORT_LEAKS) {
        struct gl_raw_leak_totals raw;
        record_read(record, &raw, sizeof raw);
        report->total = figures_of(raw.leaked, raw.flags);
        amount_add(&report->reclaimed, raw.reclaimed);
        amount_add(&report->live, raw.live);
        set_previous(report, raw.previous, raw.since_previous_ns);
    } else if (report->kind == REPORT_HEAP) {
        struct gl_raw_heap_totals raw;
        record_read(record, &raw, sizeof raw);
        report->total = figures_of(raw.live, raw.flags);
        set_previous(report, raw.previous, raw.since_previous_ns);
    } else {
        struct gl_raw_alloc_totals raw;
        record_read(record, &raw, sizeof raw);
        report->total = figures_of(raw.allocated, raw.flags);
        amount_add(&report->total.young, raw.young);
        report->young_within_bytes = bounded(raw.young_within_bytes);
    }
}

static struct report_entry *add_entry(struct raw_stacks *raw_stacks, uint32_t stack,
                                      struct report_entry entry, struct gl_amount previous,
                                      struct problem *problem)
{
    entry.stack = raw_stacks_stack(raw_stacks, stack, problem);
    if (entry.stack == NULL)
        return NULL;
    entry.slot_size = stack == GL_NO_STACK ? bounded(entry.slot_size) : 0;
    if (raw_stacks->report->has_previous)
        entry.figures.previous = previous;
    uint32_t forks = raw_stacks_flags(raw_stacks, stack) >> GL_STACK_FORKS_SHIFT & GL_FORKS_MASK;
    if (entry.stack->depth > 0 && !entry.stack->inferred && forks != raw_stacks->report->forks)
        entry.figures.inherited = entry.figures.amount;
    if (!entry.is_resource)
        amount_add(&raw_stacks->report->total.inherited, entry.figures.inherited);
    return report_add(raw_stacks->report, &entry);
}

static bool read_resource(struct raw_stacks *raw_stacks, const struct record *record,
                          struct problem *problem)
{
    struct gl_raw_resource raw;
    record_read(record, &raw, sizeof raw);
    if (raw.kind >= GL_RESOURCE_KINDS)
        return true; /* a later release's */
    struct report_entry entry = {
        .is_resource = true,
        .resource = raw.kind,
        .figures = figures_of((struct gl_amount){raw.mapped_bytes, raw.count}, 0)};
    entry.figures.resident_bytes = bounded(raw.resident_bytes);
    return add_entry(raw_stacks, raw.stack, entry, (struct gl_amount){0}, problem) != NULL;
}

static bool is_worth_listing(const struct report_entry *resource)
{
    return resource->resource != GL_RESOURCE_DESCRIPTOR ||
           resource->figures.amount.blocks >= PILE_OF_DESCRIPTORS;
}

/* The stacks of sampled cycles that were seen together with an earlier one. */
struct partners {
    struct gl_raw_leak leaks[PARTNERS_MAX];
    size_t count;
};

static void find_partners(struct bytes stream, struct partners *partners)
{
    struct record record = {0};
    while (partners->count < PARTNERS_MAX && records_find(stream, GL_RECORD_LEAK, &record)) {
        struct gl_raw_leak *raw = &partners->leaks[partners->count];
        record_read(&record, raw, sizeof *raw);
        partners->count +=
            raw->kind == GL_LEAK_CYCLE && raw->owner != GL_NO_STACK && raw->owner < raw->stack;
    }
}

static uint32_t senior_of(const struct partners *partners, uint32_t stack)
{
    for (size_t i = 0; i < partners->count; i++) {
        if (partners->leaks[i].stack == stack) {
            stack = partners->leaks[i].owner; /* which is lower, so this ends */
            i = SIZE_MAX;
        }
    }
    return stack;
}

static bool read_leak(struct raw_stacks *raw_stacks, const struct partners *partners,
                      const struct record *record, struct problem *problem)
{
    struct gl_raw_leak raw;
    record_read(record, &raw, sizeof raw);
    if (raw.kind >= LEAK_KINDS)
        return complain(problem, "damaged report: a leak is of unknown kind %u", raw.kind);
    if (raw.amount.blocks == 0)
        return true; /* a group of the previous report that has emptied is no leak */
    raw.owner = senior_of(partners, raw.kind == GL_LEAK_CYCLE ? raw.stack : raw.owner);
    if (raw.kind == GL_LEAK_CYCLE && raw.owner != raw.stack)
        raw.kind = GL_LEAK_INDIRECT;
    struct report_entry entry = {.kind = raw.kind,
                                 .slot_size = raw.slot_size,
                                 .on_cycle = raw.flags & GL_FIGURE_ON_CYCLE,
                                 .figures = figures_of(raw.amount, raw.flags)};
    if (raw.kind == GL_LEAK_INDIRECT && raw.owner != GL_NO_STACK) {
        entry.owner = raw_stacks_stack(raw_stacks, raw.owner, problem);
        if (entry.owner == NULL)
            return false;
    }
    return add_entry(raw_stacks, raw.stack, entry, raw.previous, problem) != NULL;
}

static bool read_use(struct raw_stacks *raw_stacks, const struct record *record,
                     struct problem *problem)
{
    struct gl_raw_use raw;
    record_read(record, &raw, sizeof raw);
    struct report_entry entry = {.slot_size = raw.slot_size,
                                 .in_use = true,
                                 .figures = figures_of((struct gl_amount){0}, raw.flags)};
    entry.figures.used = raw.amount;
    return add_entry(raw_stacks, raw.stack, entry, (struct gl_amount){0}, problem) != NULL;
}

static bool read_alloc(struct raw_stacks *raw_stacks, const struct record *record,
                       struct problem *problem)
{
    struct gl_raw_alloc raw;
    record_read(record, &raw, sizeof raw);
    struct report_entry entry = {.figures = figures_of(raw.allocated, raw.flags)};
    entry.figures.young = raw.young;
    return add_entry(raw_stacks, raw.stack, entry, (struct gl_amount){0}, problem) != NULL;
}

static char *describe_blocks(struct raw_stacks *raw_stacks, const struct gl_raw_step *step,
                             struct problem *problem)
{
    const struct stack *stack = raw_stacks_stack(raw_stacks, step->stack, problem);
    if (stack == NULL)
        return NULL;
    char *site = stack->depth > 0 ? frame_label(stack_site(stack)) : NULL;
    if (site != NULL && stack->inferred) {
        char *name = step->count > 1 ? text_of("chain of %s: %s", grouped(step->count).text, site)
                                     : must(strdup(site));
        free(site);
        return name;
    }
    const char *from = site != NULL ? " from " : "";
    char *text = step->count > 1 ? text_of("chain of %s %lu-byte blocks%s%s",
                                           grouped(step->count).text, step->size, from, site ?: "")
                                 : text_of("%lu-byte block%s%s", step->size, from, site ?: "");
    free(site);
    return text;
}

static char *describe_thread(const char *part, const struct gl_raw_step *step, const char *name)
{
    if (*name == '\0')
        return text_of("%s of thread %ld", part, step->id);
    return text_of("%s of thread %ld (%s)", part, step->id, name);
}

static char *describe_step(struct raw_stacks *raw_stacks, const struct record *record,
                           struct problem *problem)
{
    struct gl_raw_step step;
    record_read(record, &step, sizeof step);
    const char *name = report_text(raw_stacks->report, record->tail.data, record->tail.size);
    switch (step.kind) {
    case GL_STEP_DATA:
        return raw_stacks_data_name(raw_stacks, step.address);
    case GL_STEP_STACK:
        return describe_thread("stack", &step, name);
    case GL_STEP_REGISTERS:
        return describe_thread("registers", &step, name);
    case GL_STEP_TLS:
        return describe_thread("thread-local storage", &step, name);
    case GL_STEP_MAPPING:
        return text_of("%s mapping of %s at 0x%lx", *name != '\0' ? name : "anonymous",
                       counted(step.size, "byte").text, step.address);
    case GL_STEP_KERNEL:
        return step.id < 0 ? text_of("%s", name) : text_of("%s (%ld)", name, step.id);
    case GL_STEP_BLOCK:
        return describe_blocks(raw_stacks, &step, problem);
    case GL_STEP_OMITTED:
        return text_of("(%s)", counted(step.count, "more block").text);
    default:
        return text_of("%s", *name != '\0' ? name : "unknown root");
    }
}

static bool read_site(struct raw_stacks *raw_stacks, struct bytes stream, struct record record,
                      struct problem *problem)
{
    struct gl_raw_site raw;
    record_read(&record, &raw, sizeof raw);
    struct report_entry site = {.slot_size = raw.slot_size,
                                .figures = figures_of(raw.amount, raw.flags)};
    struct report_entry *entry = add_entry(raw_stacks, raw.stack, site, raw.previous, problem);
    if (entry == NULL)
        return false;
    if (entry->held_by.count > 0)
        return true; /* merged into a site that has its path */
    while (records_next(stream, &record) && record.type != GL_RECORD_SITE) {
        if (record.type != GL_RECORD_STEP)
            continue;
        if (entry->held_by.count == GL_PATH_STEPS_MAX)
            return complain(problem, "damaged report: a path has more than %d steps",
                            GL_PATH_STEPS_MAX);
        char *step = describe_step(raw_stacks, &record, problem);
        if (step == NULL)
            return false;
        report_append(raw_stacks->report, &entry->held_by, step);
        free(step);
    }
    return true;
}

static void read_lsan(struct report *report, const struct record *record)
{
    record_read(record, &report->lsan.raw, sizeof report->lsan.raw);
    report->lsan.file = report_text(report, record->tail.data, record->tail.size);
}

static void read_suppressions(struct report *report, const struct record *record)
{
    struct gl_raw_suppressions raw;
    record_read(record, &raw, sizeof raw);
    if (raw.source >= GL_SUPPRESSION_SOURCES || record->tail.size == 0)
        return;
    struct bytes *text = &report->lsan.suppressions[raw.source];
    text->data = must(realloc(text->data, text->size + record->tail.size));
    memcpy(text->data + text->size, record->tail.data, record->tail.size);
    text->size += record->tail.size;
}

static bool read_entries(struct raw_stacks *raw_stacks, struct bytes stream,
                         struct problem *problem)
{
    struct report *report = raw_stacks->report;
    struct partners partners = {0};
    find_partners(stream, &partners);
    bool good = true;
    for (struct record record = {0}; good && records_next(stream, &record);) {
        if (record.type == GL_RECORD_PROCESS)
            read_process(report, &record);
        else if (record.type == GL_RECORD_COMMAND)
            read_command(report, &record);
        else if (record.type == GL_RECORD_ACCOUNT && report->kind != REPORT_ALLOCS)
            read_account(report, &record);
        else if (record.type == GL_RECORD_RESOURCE && report->kind != REPORT_ALLOCS)
            good = read_resource(raw_stacks, &record, problem);
        else if (record.type == GL_RECORD_WARNING)
            report_append(report, &report->warnings,
                          report_text(report, record.tail.data, record.tail.size));
        else if (record.type == GL_RECORD_LEAK && report->kind == REPORT_LEAKS)
            good = read_leak(raw_stacks, &partners, &record, problem);
        else if (record.type == GL_RECORD_LSAN && report->kind == REPORT_LEAKS)
            read_lsan(report, &record);
        else if (record.type == GL_RECORD_SUPPRESSIONS && report->kind == REPORT_LEAKS)
            read_suppressions(report, &record);
        else if (record.type == GL_RECORD_USE && report->kind == REPORT_LEAKS)
            good = read_use(raw_stacks, &record, problem);
        else if (record.type == GL_RECORD_SITE && report->kind == REPORT_HEAP)
            good = read_site(raw_stacks, stream, record, problem);
        else if (record.type == GL_RECORD_ALLOC && report->kind == REPORT_ALLOCS)
            good = read_alloc(raw_stacks, &record, problem);
    }
    if (good && report->sample_bytes > 0)
        report_infer_owners(report);
    if (good)
        report_set_apart(report);
    report_filter(report, LIST_RESOURCES, is_worth_listing);
    return good;
}

static struct report *start_report(struct bytes stream, enum report_kind wanted)
{
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        struct record totals = {0};
        if ((wanted == kind || wanted == REPORT_KINDS) &&
            records_find(stream, totals_types[kind], &totals)) {
            struct report *report = report_new(kind);
            read_totals(report, &totals);
            return report;
        }
    }
    return NULL;
}

struct report *read_raw(struct bytes stream, enum report_kind kind, struct symbols *symbols,
                        struct problem *problem)
{
    static const char *const wanted[] = {"leak report", "heap report",
                                         "allocation profile, which needs stacks", "report"};
    if (records_check(stream, problem) != STREAM_WHOLE)
        return NULL;
    struct raw_stacks raw_stacks = {.report = start_report(stream, kind), .symbols = symbols};
    if (raw_stacks.report == NULL) {
        complain(problem, "there is no %s", wanted[kind]);
        return NULL;
    }
    bool good =
        raw_stacks_read(&raw_stacks, stream, problem) && read_entries(&raw_stacks, stream, problem);
    raw_stacks_free(&raw_stacks);
    if (good)
        return raw_stacks.report;
    report_free(raw_stacks.report);
    return NULL;
}
