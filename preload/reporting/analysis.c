#include "preload/reporting/analysis.h"

#include "preload/reporting/root_names.h"
#include "preload/reporting/swept.h"
#include "preload/reporting/uses.h"
#include "preload/stacks/ignored.h"
#include "preload/stacks/module_records.h"
#include "preload/stacks/profile.h"
#include "preload/stacks/state.h"
#include "scan/heap/parked.h"
#include "scan/os/text.h"
#include "scan/report/holders.h"
#include "scan/report/leaks.h"

static struct gl_amount previous_amount(const struct gl_heap_survey *survey,
                                        struct gl_group_key key)
{
    const struct gl_group *group = gl_groups_find(&survey->baseline->groups, key);
    return group ? group->amount : (struct gl_amount){0};
}

static uint64_t time_since(const struct gl_baseline *baseline)
{
    return baseline->time_ns ? gl_clock_ns(CLOCK_MONOTONIC) - baseline->time_ns : 0;
}

static uint64_t shown_slot_size(struct gl_group_key key)
{
    return key.stack == GL_NO_STACK ? key.slot_size : 0;
}

static void write_leaks(const struct gl_heap_survey *survey, const struct gl_groups *leaks,
                        struct gl_amount live)
{
    struct gl_group total = gl_groups_total(leaks);
    struct gl_raw_leak_totals totals = {
        .leaked = total.amount,
        .reclaimed = gl_groups_total(gl_ledger_reclaimed()).amount,
        .previous = gl_groups_total(&survey->baseline->groups).amount,
        .live = live,
        .since_previous_ns = time_since(survey->baseline),
        .flags = total.flags,
    };
    gl_writer_record(survey->writer, GL_RECORD_LEAK_TOTALS, &totals, sizeof totals, NULL, 0);
    for (size_t i = 0; i < leaks->list.count; i++) {
        const struct gl_group *group = gl_groups_at(leaks, i);
        struct gl_raw_leak leak = {.stack = group->key.stack,
                                   .kind = (uint16_t)group->key.kind,
                                   .flags = (uint16_t)group->flags,
                                   .slot_size = shown_slot_size(group->key),
                                   .amount = group->amount,
                                   .previous = previous_amount(survey, group->key),
                                   .owner = group->key.owner};
        if (leak.amount.blocks == 0)
            continue;
        gl_writer_stack(survey->writer, leak.stack);
        gl_writer_stack(survey->writer, leak.owner);
        gl_writer_record(survey->writer, GL_RECORD_LEAK, &leak, sizeof leak, NULL, 0);
    }
}

static void write_uses(struct gl_writer *writer, const struct gl_groups *uses)
{
    for (size_t i = 0; i < uses->list.count; i++) {
        const struct gl_group *group = gl_groups_at(uses, i);
        struct gl_raw_use use = {group->key.stack, group->flags, group->key.slot_size,
                                 group->amount};
        gl_writer_stack(writer, use.stack);
        gl_writer_record(writer, GL_RECORD_USE, &use, sizeof use, NULL, 0);
    }
}

static void count_parked(void *leaks, unsigned class, size_t slot_size,
                         const struct gl_sample *sample, size_t count)
{
    gl_groups_count_alike(leaks, (struct gl_alike){class, slot_size, sample, count}, GL_LEAK_PARKED,
                          GL_NO_STACK);
}

static bool survey_leaks(const struct gl_heap_survey *survey, const struct gl_heap *heap,
                         struct gl_groups *leaks, struct gl_findings *findings)
{
    struct gl_amount live = {0};
    const struct gl_groups *uses = gl_uses(), *reclaimed = gl_ledger_reclaimed();
    if (!gl_leaks_find(heap, uses, leaks, &live))
        return false;
    gl_parked_each(heap, count_parked, leaks);
    for (size_t i = 0; i < reclaimed->list.count; i++)
        gl_groups_add(leaks, gl_groups_at(reclaimed, i));
    gl_headcount_add(&findings->census, leaks);
    gl_groups_estimate(leaks);
    findings->leaked = gl_leaks_unexcused(leaks, uses);
    write_leaks(survey, leaks, live);
    write_uses(survey->writer, uses);
    return !leaks->failed && !reclaimed->failed && !uses->failed;
}

/* The clone's parent is the process. */
static void read_thread_name(int tid, char *name, size_t size)
{
    char path[64];
    gl_format(path, sizeof path, "/proc/%ld/task/%d/comm", gl_sys(SYS_getppid), tid);
    long length = gl_read_file(path, name, size);
    name[length > 0 ? length - 1 : 0] = '\0'; /* without the newline */
}

static void write_root(struct gl_writer *writer, const struct gl_root *root, uintptr_t at)
{
    char thread_name[32];
    const char *text = "";
    struct gl_raw_step step = {.id = root->key};
    int tls_owner = gl_tls_owner(at);
    if (root->kind == GL_ROOT_KERNEL) {
        step.kind = GL_STEP_KERNEL;
        text = root->what;
    } else if (gl_range_has(gl_ignored_range(), at)) {
        step.kind = GL_STEP_OTHER;
        text = "__lsan_ignore_object";
    } else if (tls_owner || root->kind == GL_ROOT_STACK || root->kind == GL_ROOT_REGISTERS) {
        step.kind = root->kind == GL_ROOT_STACK ? GL_STEP_STACK : GL_STEP_REGISTERS;
        if (tls_owner)
            step = (struct gl_raw_step){.kind = GL_STEP_TLS, .id = tls_owner};
        read_thread_name((int)step.id, thread_name, sizeof thread_name);
        text = thread_name;
    } else if (gl_module_at(at)) {
        step = (struct gl_raw_step){.kind = GL_STEP_DATA, .address = at};
    } else {
        step = (struct gl_raw_step){.kind = GL_STEP_MAPPING,
                                    .address = root->mapping.start,
                                    .size = root->mapping.end - root->mapping.start};
    }
    gl_writer_record(writer, GL_RECORD_STEP, &step, sizeof step, text, strlen(text));
}

static void write_site(const struct gl_heap_survey *survey, const struct gl_group *group,
                       const struct gl_path *path)
{
    gl_writer_stack(survey->writer, group->key.stack);
    for (size_t i = 0; i < path->step_count; i++)
        gl_writer_stack(survey->writer, path->steps[i].stack);
    struct gl_raw_site site = {group->key.stack, group->flags, shown_slot_size(group->key),
                               group->amount, previous_amount(survey, group->key)};
    gl_writer_record(survey->writer, GL_RECORD_SITE, &site, sizeof site, NULL, 0);
    write_root(survey->writer, &path->root, path->at);
    for (size_t i = 0; i < path->step_count; i++)
        gl_writer_record(survey->writer, GL_RECORD_STEP, &path->steps[i], sizeof *path->steps, NULL,
                         0);
}

struct root_relay {
    gl_root_visitor *visit;
    void *context;
};

/* To the kernel, all but the first page of a module's .bss is an anonymous mapping. */
static void relay_root(void *context, const struct gl_root *root, uintptr_t at, uintptr_t address)
{
    const struct root_relay *relay = context;
    struct gl_root named = *root;
    if (root->kind == GL_ROOT_MAPPING && gl_module_covers(at))
        named.kind = GL_ROOT_DATA;
    relay->visit(relay->context, &named, at, address);
}

static void visit_roots(void *inspection, gl_root_visitor *visit, void *context)
{
    gl_inspection_roots(inspection, relay_root, &(struct root_relay){visit, context});
}

static bool survey_heap(const struct gl_heap_survey *survey, const struct gl_heap *heap,
                        struct gl_inspection *inspection, struct gl_groups *sites)
{
    struct gl_holders holders = {0};
    if (!gl_holders_find(&holders, heap, visit_roots, inspection, sites))
        return false;
    gl_groups_estimate(sites);
    struct gl_group total = gl_groups_total(sites);
    struct gl_raw_heap_totals totals = {
        .live = total.amount,
        .previous = gl_groups_total(&survey->baseline->groups).amount,
        .since_previous_ns = time_since(survey->baseline),
        .flags = total.flags,
    };
    gl_writer_record(survey->writer, GL_RECORD_HEAP_TOTALS, &totals, sizeof totals, NULL, 0);
    for (size_t i = 0; i < sites->list.count; i++) {
        struct gl_path path;
        if (gl_groups_at(sites, i)->amount.blocks == 0)
            continue;
        gl_holders_path(&holders, gl_groups_at(sites, i), &path);
        write_site(survey, gl_groups_at(sites, i), &path);
    }
    return true;
}

bool gl_survey_inspect(struct gl_heap *heap, struct gl_inspection *inspection, void *context)
{
    const struct gl_heap_survey *survey = context;
    struct gl_groups groups = {.sampled = gl_options.stacks == GL_STACKS_SAMPLED};
    struct gl_findings findings = {0};
    bool complete = survey->of_heap ? survey_heap(survey, heap, inspection, &groups)
                                    : survey_leaks(survey, heap, &groups, &findings);
    if (!complete || (survey->with_profile && !gl_profile_write(survey->writer)))
        return false;
    gl_modules_write(survey->writer);
    findings.group_count = groups.list.count;
    return gl_writer_close(survey->writer) &&
           gl_write_all(survey->findings_fd, &findings, sizeof findings) &&
           gl_write_all(survey->findings_fd, groups.list.items,
                        groups.list.count * sizeof(struct gl_group));
}
