/* Lines and offsets move from one build to the next. So an old stack that the new report lacks is
 * taken for the one new stack that has the same functions, if there is just one. */
#include "tools/report/comparison.h"

#include "tools/io/terminal.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static char *functions_of(const struct stack *stack)
{
    char *names = must(strdup(""));
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        list_append(&names, "\n",
                    *frame->function != '\0' ? frame->function : basename(frame->module));
    }
    return names;
}

struct matching {
    size_t known;              /* the stacks that the new report had by itself */
    const struct stack **news; /* those of its entries that the old one lacks, by id */
    json_t *by_functions;      /* the id of such a stack, or -1 if there are several */
};

static void each_stack(const struct report *report, struct report *newer, struct matching *matching,
                       void (*visit)(struct report *, struct matching *, const struct stack *))
{
    for (enum entry_list list = 0; list < ENTRY_LISTS; list++) {
        struct entries entries = report_list(report, list);
        for (size_t i = 0; i < entries.count; i++)
            visit(newer, matching, entries.items[i]->stack);
    }
}

static void list_new(struct report *newer, struct matching *matching, const struct stack *stack)
{
    (void)newer;
    matching->news[stack->id] = stack;
}

static void strike_old(struct report *newer, struct matching *matching, const struct stack *stack)
{
    size_t id = report_adopt_stack(newer, stack)->id;
    if (id < matching->known)
        matching->news[id] = NULL;
}

static struct matching match(struct report *newer, const struct report *older)
{
    struct matching matching = {newer->stack_count,
                                must(calloc(newer->stack_count + 1, sizeof(void *))),
                                must(json_object())};
    each_stack(newer, newer, &matching, list_new);
    each_stack(older, newer, &matching, strike_old);
    for (size_t id = 0; id < matching.known; id++) {
        if (matching.news[id] == NULL)
            continue;
        char *key = functions_of(matching.news[id]);
        bool taken = json_object_get(matching.by_functions, key) != NULL;
        json_object_set_new(matching.by_functions, key, json_integer(taken ? -1 : (json_int_t)id));
        free(key);
    }
    return matching;
}

static const struct stack *counterpart(struct report *newer, const struct matching *matching,
                                       const struct stack *old)
{
    const struct stack *same = old != NULL ? report_adopt_stack(newer, old) : NULL;
    if (same == NULL || same->id < matching->known)
        return same;
    char *key = functions_of(old);
    const json_t *id = json_object_get(matching->by_functions, key);
    free(key);
    return id != NULL && json_integer_value(id) >= 0 ? matching->news[json_integer_value(id)]
                                                     : same;
}

static bool has_changed(const struct report_entry *entry)
{
    return memcmp(&entry->figures.amount, &entry->figures.previous, sizeof(struct gl_amount)) != 0;
}

static bool has_grown(const struct report_entry *entry)
{
    return entry->figures.amount.bytes > entry->figures.previous.bytes ||
           entry->figures.amount.blocks > entry->figures.previous.blocks;
}

void report_compare(struct report *newer, const struct report *older, bool only_growth)
{
    struct matching matching = match(newer, older);
    for (enum entry_list list = 0; list < ENTRY_LISTS; list++) {
        struct entries news = report_list(newer, list), olds = report_list(older, list);
        for (size_t i = 0; i < news.count; i++)
            news.items[i]->figures.previous = (struct gl_amount){0};
        for (size_t i = 0; i < olds.count; i++) {
            struct report_entry old = *olds.items[i];
            old.stack = counterpart(newer, &matching, old.stack);
            old.owner = counterpart(newer, &matching, old.owner);
            old.figures = (struct figures){.previous = old.figures.amount,
                                           .estimated = old.figures.estimated};
            report_add(newer, &old);
        }
        report_filter(newer, list, only_growth ? has_grown : has_changed);
    }
    newer->total.previous = older->total.amount;
    newer->has_previous = newer->compared = true;
    newer->since_previous_ms =
        newer->time_ms > older->time_ms ? newer->time_ms - older->time_ms : 0;
    if (newer->time_ms < older->time_ms)
        report_append(newer, &newer->warnings, "The second report was taken before the first.");
    if (report_unchecked_count(older) > 0 || *older->turned_off != '\0')
        report_append(newer, &newer->warnings, "The first report did not cover every process.");
    free(matching.news);
    json_decref(matching.by_functions);
}

bool report_leaks_more(const struct report *compared)
{
    bool more = false;
    for (size_t i = 0; i < compared->entry_count; i++)
        more |= has_grown(compared->entries[i]);
    for (size_t i = 0; compared->strict && i < compared->resource_count; i++)
        more |= has_grown(compared->resources[i]);
    return more && compared->kind == REPORT_LEAKS;
}
