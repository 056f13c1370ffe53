#include "tools/report/bugs.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>

static size_t site_id(const struct holding *holding)
{
    return holding->site != NULL ? holding->site->id + 1 : 0;
}

static int compare_sites(const void *first, const void *second)
{
    const struct holding *a = first;
    const struct holding *b = second;
    return COMPARE(a->bug, b->bug) ?: COMPARE(site_id(a), site_id(b));
}

static int compare_holdings(const void *first, const void *second)
{
    const struct holding *a = first;
    const struct holding *b = second;
    return COMPARE(a->bug, b->bug)
               ?: COMPARE(b->figures.amount.bytes, a->figures.amount.bytes)
                      ?: compare_sites(a, b);
}

static int compare_bugs(const void *first, const void *second, void *order)
{
    const struct bug *a = first;
    const struct bug *b = second;
    return figures_compare(&a->total, &b->total, *(enum measure *)order)
               ?: COMPARE(a->rank, b->rank);
}

static void share_out_holdings(struct bugs *bugs, size_t count)
{
    struct holding *holdings = bugs->holdings;
    qsort(holdings, count, sizeof *holdings, compare_sites);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && compare_sites(&holdings[kept - 1], &holdings[i]) == 0)
            figures_add(&holdings[kept - 1].figures, &holdings[i].figures);
        else
            holdings[kept++] = holdings[i];
    }
    qsort(holdings, kept, sizeof *holdings, compare_holdings);
    for (size_t i = 0; i < kept; i++) {
        struct bug *bug = &bugs->items[holdings[i].bug];
        if (bug->holding_count++ == 0)
            bug->holdings = &holdings[i];
        figures_add(&bug->total, &holdings[i].figures);
    }
}

static void sort_bugs(struct bugs *bugs, size_t entry_count, enum measure order)
{
    size_t *places = must(calloc(bugs->count + 1, sizeof *places));
    qsort_r(bugs->items, bugs->count, sizeof *bugs->items, compare_bugs, &order);
    for (size_t i = 0; i < bugs->count; i++)
        places[bugs->of_entry[bugs->items[i].rank]] = i;
    for (size_t i = 0; i < entry_count; i++)
        bugs->of_entry[i] = places[bugs->of_entry[i]];
    free(places);
}

/* The bugs whose roots have one stack: for each kind, 1 + the index, or 0. */
struct roots {
    size_t of_kind[LEAK_KINDS];
};

static size_t holder_among(const struct roots *roots)
{
    size_t holder = 0;
    for (enum gl_leak_kind kind = 0; holder == 0 && kind <= GL_LEAK_PARKED; kind++)
        holder = kind != GL_LEAK_INDIRECT ? roots->of_kind[kind] : 0;
    return holder;
}

static void add_root(struct bugs *bugs, const struct report_entry *entry, size_t rank,
                     size_t *known)
{
    size_t place = known != NULL ? *known : 0;
    if (place == 0) {
        bugs->items[bugs->count] = (struct bug){.root = entry, .rank = rank};
        place = ++bugs->count;
    }
    if (known != NULL)
        *known = place;
    bugs->of_entry[rank] = place - 1;
    figures_add(&bugs->items[place - 1].own, &entry->figures);
    figures_add(&bugs->items[place - 1].total, &entry->figures);
}

struct bugs bugs_of(const struct report *report, struct report_entry *const *entries, size_t count)
{
    struct bugs bugs = {.items = must(calloc(count + 1, sizeof *bugs.items)),
                        .of_entry = must(calloc(count + 1, sizeof *bugs.of_entry)),
                        .holdings = must(calloc(count + 1, sizeof *bugs.holdings))};
    struct roots *roots = must(calloc(report->stack_count + 1, sizeof *roots));
    bool folding = report->kind == REPORT_LEAKS && !report->unfolded && entries == report->entries;
    for (size_t i = 0; i < count; i++) {
        const struct report_entry *entry = entries[i];
        bool known = folding && entry->stack->depth > 0;
        if (!folding || entry->kind != GL_LEAK_INDIRECT)
            add_root(&bugs, entry, i, known ? &roots[entry->stack->id].of_kind[entry->kind] : NULL);
    }
    size_t held = 0;
    for (size_t i = 0; folding && i < count; i++) {
        const struct report_entry *entry = entries[i];
        if (entry->kind != GL_LEAK_INDIRECT)
            continue;
        size_t holder = entry->owner != NULL ? holder_among(&roots[entry->owner->id]) : 0;
        if (holder == 0) {
            add_root(&bugs, entry, i, NULL);
            continue;
        }
        bugs.of_entry[i] = holder - 1;
        bugs.holdings[held++] = (struct holding){stack_site(entry->stack), entry->stack->inferred,
                                                 entry->figures, holder - 1};
    }
    free(roots);
    share_out_holdings(&bugs, held);
    if (folding)
        sort_bugs(&bugs, count, report->order);
    return bugs;
}

void bugs_free(struct bugs *bugs)
{
    free(bugs->items);
    free(bugs->of_entry);
    free(bugs->holdings);
}

const char *bug_kind_name(const struct bug *bug)
{
    return bug->root->is_resource ? resource_names[bug->root->resource]
                                  : leak_kind_names[bug->root->kind];
}

char *bug_title(const struct report *report, const struct bug *bug)
{
    return bug->root->is_resource
               ? resource_title(report, bug->root)
               : text_of("%s", leak_phrase(bug->root->kind, bug->total.amount).text);
}

char *holding_phrase(const struct holding *holding)
{
    char *site = holding->site != NULL ? frame_label(holding->site) : NULL;
    const char *link = site == NULL ? " without a stack" : holding->inferred ? ": " : " from ";
    char *phrase = text_of("%s%s%s%s", holding->figures.estimated ? "about " : "",
                           amount_phrase(holding->figures.amount).text, link, site ?: "");
    free(site);
    return phrase;
}
