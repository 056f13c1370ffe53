#include "scan/report/analysis.h"

#include "scan/os/safe_read.h"
#include "scan/report/heap_graph.h"
#include "scan/report/leaks.h"

static void write_stack(const struct gl_analysis *analysis, uint32_t id)
{
    if (gl_is_shape(id))
        gl_shapes_write(analysis->graph->shapes, analysis->writer, id);
    else
        gl_writer_stack(analysis->writer, id);
}

static struct gl_amount previous_amount(const struct gl_analysis *analysis, struct gl_group_key key)
{
    const struct gl_group *group = gl_groups_find(&analysis->baseline->groups, key);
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

/* ---- Leaks ---- */

static void write_leaks(const struct gl_analysis *analysis, const struct gl_groups *leaks,
                        struct gl_amount live)
{
    struct gl_group total = gl_groups_total(leaks);
    struct gl_raw_leak_totals totals = {
        .leaked = total.amount,
        .reclaimed = gl_groups_total(analysis->reclaimed).amount,
        .previous = gl_groups_total(&analysis->baseline->groups).amount,
        .live = live,
        .since_previous_ns = time_since(analysis->baseline),
        .flags = total.flags,
    };
    gl_writer_record(analysis->writer, GL_RECORD_LEAK_TOTALS, &totals, sizeof totals, NULL, 0);
    for (size_t i = 0; i < leaks->list.count; i++) {
        const struct gl_group *group = gl_groups_at(leaks, i);
        struct gl_raw_leak leak = {.stack = group->key.stack,
                                   .kind = (uint16_t)group->key.kind,
                                   .flags = (uint16_t)group->flags,
                                   .slot_size = shown_slot_size(group->key),
                                   .amount = group->amount,
                                   .previous = previous_amount(analysis, group->key),
                                   .owner = group->key.owner};
        if (leak.amount.blocks == 0)
            continue;
        write_stack(analysis, leak.stack);
        write_stack(analysis, leak.owner);
        gl_writer_record(analysis->writer, GL_RECORD_LEAK, &leak, sizeof leak, NULL, 0);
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

static bool analyse_leaks(const struct gl_analysis *analysis, struct gl_outcome *outcome)
{
    const struct gl_groups *uses = analysis->uses, *reclaimed = analysis->reclaimed;
    struct gl_groups *leaks = &outcome->groups;
    struct gl_amount live = {0};
    if (!gl_leaks_find(analysis->graph, uses, leaks, &live))
        return false;
    analysis->graph->count_parked(analysis->graph, leaks);
    for (size_t i = 0; i < reclaimed->list.count; i++)
        gl_groups_add(leaks, gl_groups_at(reclaimed, i));
    gl_leak_counts_add(&outcome->counts, leaks);
    gl_groups_estimate(leaks);
    outcome->leaked = gl_leaks_unexcused(leaks, uses);
    write_leaks(analysis, leaks, live);
    write_uses(analysis->writer, uses);
    return !leaks->failed && !reclaimed->failed && !uses->failed;
}

/* ---- The live heap ---- */

static void write_site(const struct gl_analysis *analysis, const struct gl_group *group,
                       const struct gl_path *path)
{
    write_stack(analysis, group->key.stack);
    for (size_t i = 0; i < path->step_count; i++)
        write_stack(analysis, path->steps[i].stack);
    struct gl_raw_site site = {group->key.stack, group->flags, shown_slot_size(group->key),
                               group->amount, previous_amount(analysis, group->key)};
    gl_writer_record(analysis->writer, GL_RECORD_SITE, &site, sizeof site, NULL, 0);
    analysis->write_root(analysis->writer, &path->root, path->at);
    for (size_t i = 0; i < path->step_count; i++)
        gl_writer_record(analysis->writer, GL_RECORD_STEP, &path->steps[i], sizeof *path->steps,
                         NULL, 0);
}

static bool analyse_heap(const struct gl_analysis *analysis, struct gl_outcome *outcome)
{
    struct gl_groups *sites = &outcome->groups;
    struct gl_holders holders = {0};
    if (!gl_holders_find(&holders, analysis->graph, analysis->roots, analysis->root_source, sites))
        return false;
    gl_groups_estimate(sites);
    struct gl_group total = gl_groups_total(sites);
    struct gl_raw_heap_totals totals = {
        .live = total.amount,
        .previous = gl_groups_total(&analysis->baseline->groups).amount,
        .since_previous_ns = time_since(analysis->baseline),
        .flags = total.flags,
    };
    gl_writer_record(analysis->writer, GL_RECORD_HEAP_TOTALS, &totals, sizeof totals, NULL, 0);
    for (size_t i = 0; i < sites->list.count; i++) {
        struct gl_path path;
        if (gl_groups_at(sites, i)->amount.blocks == 0)
            continue;
        gl_holders_path(&holders, gl_groups_at(sites, i), &path);
        write_site(analysis, gl_groups_at(sites, i), &path);
    }
    return true;
}

/* ---- Entry points ---- */

static size_t read_own_memory(void *unused, void *to, uintptr_t from, size_t size)
{
    (void)unused;
    return gl_safe_read_some(NULL, to, from, size);
}

/* One stream may have several reports, and has each shape once. */
static struct gl_shapes *shapes_of_stream(const struct gl_analysis *analysis)
{
    struct gl_shapes **shapes = &analysis->writer->shapes;
    if (analysis->add_modules && !*shapes && (*shapes = gl_own_alloc(sizeof **shapes))) {
        (*shapes)->read = read_own_memory;
        analysis->add_modules(*shapes);
    }
    return *shapes;
}

static bool analyse(struct gl_analysis analysis, struct gl_outcome *outcome,
                    bool (*step)(const struct gl_analysis *, struct gl_outcome *))
{
    struct gl_heap_graph own;
    *outcome = (struct gl_outcome){.groups.sampled = analysis.sampled};
    if (!analysis.graph) {
        if (!gl_heap_graph_init(&own, analysis.heap, shapes_of_stream(&analysis)))
            return false;
        analysis.graph = &own.graph;
    }
    return step(&analysis, outcome) && !(analysis.graph->shapes && analysis.graph->shapes->failed);
}

bool gl_analyse_leaks(const struct gl_analysis *analysis, struct gl_outcome *outcome)
{
    return analyse(*analysis, outcome, analyse_leaks);
}

bool gl_analyse_heap(const struct gl_analysis *analysis, struct gl_outcome *outcome)
{
    return analyse(*analysis, outcome, analyse_heap);
}
