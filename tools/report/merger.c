#include "tools/report/merger.h"

#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

struct kinship {
    uint64_t id, forked_from, origin;
};

struct process_row report_row(const struct report *report)
{
    return (struct process_row){report->program,    report->command,    report->pid,
                                report->parent_pid, report->turned_off, report->total.amount};
}

static void add_share(struct report_entry *entry, struct share share)
{
    struct share *last = entry->share_count > 0 ? &entry->shares[entry->share_count - 1] : NULL;
    if (last != NULL && last->process == share.process) {
        amount_add(&last->amount, share.amount);
        amount_add(&last->inherited, share.inherited);
        return;
    }
    entry->shares = array_grow(entry->shares, entry->share_count, sizeof share);
    entry->shares[entry->share_count++] = share;
}

static void add_entry(struct report *report, const struct report *one,
                      const struct report_entry *foreign, size_t row)
{
    struct report_entry copy = *foreign;
    copy.stack = report_adopt_stack(report, foreign->stack);
    copy.owner = foreign->owner != NULL ? report_adopt_stack(report, foreign->owner) : NULL;
    copy.figures.inherited = (struct gl_amount){0};
    struct report_entry *entry = report_add(report, &copy);
    for (size_t i = 0; entry->share_count == 0 && i < foreign->held_by.count; i++)
        report_append(report, &entry->held_by, foreign->held_by.items[i]);
    if (!one->merged)
        add_share(entry, (struct share){row, foreign->figures.amount, foreign->figures.inherited});
    for (size_t i = 0; i < foreign->share_count; i++)
        add_share(entry, (struct share){.process = row + foreign->shares[i].process,
                                        .amount = foreign->shares[i].amount});
}

static void add_warning(struct report *report, const char *warning)
{
    const char *own = report_string(report, warning);
    for (size_t i = 0; i < report->warnings.count; i++)
        if (report->warnings.items[i] == own)
            return;
    report_append(report, &report->warnings, own);
}

static void take_heading(struct report *report, const struct report *first)
{
    report->program = report_string(report, first->program);
    report->command = report_string(report, first->command);
    report->pid = first->pid;
    report->parent_pid = first->parent_pid;
    report->at_exit = first->at_exit;
    report->time_ms = first->time_ms;
    report->uptime_ms = first->uptime_ms;
    report->has_previous = first->has_previous;
    report->since_previous_ms = first->since_previous_ms;
    report->young_within_bytes = first->young_within_bytes;
    report->lsan.raw = first->lsan.raw;
}

static void add_rows(struct merger *merger, const struct report *one)
{
    struct report *report = merger->report;
    size_t row = report->process_count;
    if (!one->merged) {
        struct process_row own = report_row(one);
        report_add_process(report, &own);
    }
    for (size_t i = 0; i < one->process_count; i++) {
        const struct process_row *other = &one->processes[i];
        if (one->merged || (*other->unchecked != '\0' && other->pid != one->pid))
            report_add_process(report, other);
        else
            report_add_process(merger->awaited = merger->awaited ?: report_new(report->kind),
                               other);
    }
    for (; merger->kinship_count < report->process_count; merger->kinship_count++) {
        merger->kinships =
            array_grow(merger->kinships, merger->kinship_count, sizeof *merger->kinships);
        bool own = merger->kinship_count == row && !one->merged;
        merger->kinships[merger->kinship_count] =
            own ? (struct kinship){one->id, one->forked_from, one->origin} : (struct kinship){0};
    }
    report->left_out_count += one->left_out_count;
    report->clean_count += one->clean_count;
}

void merger_pass_over(struct merger *merger, const struct report *one)
{
    merger->pids = array_grow(merger->pids, merger->pid_count, sizeof *merger->pids);
    merger->pids[merger->pid_count++] = one->pid;
}

static void add_missing(struct merger *merger)
{
    for (size_t i = 0; merger->awaited != NULL && i < merger->awaited->process_count; i++) {
        struct process_row row = merger->awaited->processes[i];
        size_t known = 0;
        while (known < merger->pid_count && merger->pids[known] != row.pid)
            known++;
        row.unchecked = "its report is not among these files";
        if (known == merger->pid_count)
            report_add_process(merger->report, &row);
    }
    report_free(merger->awaited);
    free(merger->pids);
}

void merger_add(struct merger *merger, const struct report *one)
{
    struct report *report = merger->report;
    size_t row = report->process_count;
    report->merged = true;
    if (merger->added_count++ == 0)
        take_heading(report, one);
    add_rows(merger, one);
    merger_pass_over(merger, one);
    for (enum entry_list list = 0; list < ENTRY_LISTS; list++) {
        struct entries entries = report_list(one, list);
        for (size_t i = 0; i < entries.count; i++)
            add_entry(report, one, entries.items[i], row);
    }
    figures_add(&report->total, &one->total);
    amount_add(&report->reclaimed, one->reclaimed);
    amount_add(&report->live, one->live);
    report->sample_bytes = report->sample_bytes ?: one->sample_bytes;
    report->has_account |= one->has_account;
    account_add(&report->account, &one->account);
    for (size_t i = 0; i < one->warnings.count; i++)
        add_warning(report, one->warnings.items[i]);
    for (size_t i = 0; i < one->suppressed_count; i++)
        report_add_suppressed(report, one->suppressed[i].pattern, one->suppressed[i].amount);
}

/* Siblings together, the one that inherited most first. */
static int compare_heirs(const void *first, const void *second, void *kinships)
{
    const struct share *a = first;
    const struct share *b = second;
    const struct kinship *rows = kinships;
    return COMPARE(rows[a->process].forked_from, rows[b->process].forked_from)
               ?: COMPARE(b->inherited.blocks, a->inherited.blocks)
                      ?: COMPARE(a->process, b->process);
}

static int compare_shares(const void *first, const void *second)
{
    const struct share *a = first;
    const struct share *b = second;
    return COMPARE(b->amount.bytes, a->amount.bytes)
               ?: COMPARE(b->amount.blocks, a->amount.blocks) ?: COMPARE(a->process, b->process);
}

static struct gl_amount amount_in(const struct merger *merger, const struct report_entry *entry,
                                  uint64_t id)
{
    for (size_t i = 0; id != 0 && i < entry->share_count; i++)
        if (merger->kinships[entry->shares[i].process].id == id)
            return entry->shares[i].amount;
    return (struct gl_amount){0};
}

/* Leaves in each share's `inherited` only what another share counts too. */
static void find_repeats(const struct merger *merger, struct report_entry *entry)
{
    qsort_r(entry->shares, entry->share_count, sizeof *entry->shares, compare_heirs,
            merger->kinships);
    for (size_t i = 0; i < entry->share_count; i++) {
        struct share *share = &entry->shares[i];
        uint64_t parent = merger->kinships[share->process].forked_from;
        if (share->inherited.blocks == 0 ||
            (i > 0 && merger->kinships[share[-1].process].forked_from == parent))
            continue;
        /* A parent that went on to another program has no report. */
        struct gl_amount in_parent = amount_in(merger, entry, parent);
        if (in_parent.blocks == 0)
            in_parent = amount_in(merger, entry, merger->kinships[share->process].origin);
        if (in_parent.blocks >= share->inherited.blocks)
            continue;
        share->inherited = in_parent;
        if (i + 1 < entry->share_count && share[1].inherited.blocks > 0 &&
            merger->report->kind == REPORT_LEAKS &&
            merger->kinships[share[1].process].forked_from == parent)
            add_warning(
                merger->report,
                "Several children lost blocks that their parent made. These count once, "
                "which is too few if each lost others; without --tree each child's are listed.");
    }
}

static void count_once(const struct merger *merger, struct report_entry *entry, bool in_total)
{
    struct report *report = merger->report;
    if (entry->share_count == 0)
        return;
    find_repeats(merger, entry);
    struct gl_amount repeated = {0};
    for (struct share *share = entry->shares; share < entry->shares + entry->share_count; share++) {
        amount_add(&repeated, share->inherited);
        amount_subtract(&share->amount, share->inherited);
        if (in_total)
            amount_subtract(&report->processes[share->process].share, share->inherited);
    }
    if (entry->figures.amount.bytes >= repeated.bytes && repeated.bytes > 0)
        entry->figures.resident_bytes -=
            (uint64_t)((double)entry->figures.resident_bytes * (double)repeated.bytes /
                       (double)entry->figures.amount.bytes);
    amount_subtract(&entry->figures.amount, repeated);
    amount_subtract(&entry->figures.previous, repeated);
    if (in_total) {
        amount_subtract(&report->total.amount, repeated);
        amount_subtract(&report->total.previous, repeated);
    }
    qsort(entry->shares, entry->share_count, sizeof *entry->shares, compare_shares);
    while (entry->share_count > 0 && entry->shares[entry->share_count - 1].amount.blocks == 0)
        entry->share_count--;
}

static bool may_repeat_unseen(const struct merger *merger, const struct report_entry *entry)
{
    if (entry->share_count < 2 || (entry->stack->depth > 0 && !entry->stack->inferred))
        return false;
    for (size_t i = 0; i < entry->share_count; i++) {
        const struct kinship *kinship = &merger->kinships[entry->shares[i].process];
        if (kinship->forked_from != 0 || kinship->id == 0)
            return true;
    }
    return false;
}

struct report *merger_end(struct merger *merger)
{
    struct report *report = merger->report;
    report->merged = true;
    report->total.inherited = (struct gl_amount){0};
    for (enum entry_list list = 0; list < ENTRY_LISTS; list++) {
        struct entries entries = report_list(report, list);
        for (size_t i = 0; i < entries.count; i++) {
            count_once(merger, entries.items[i], list == LIST_ENTRIES);
            if (may_repeat_unseen(merger, entries.items[i]))
                add_warning(report, "Blocks without a stack count in each process that has them, "
                                    "even if it inherited them through fork.");
        }
    }
    add_missing(merger);
    free(merger->kinships);
    return report;
}
