#include "scan/report/focus.h"

enum { LONGEST_REST = 63 };

/* GL_CLASS_LARGE for various sizes too. */
static unsigned class_of_slot(size_t slot_size)
{
    return gl_class_of(slot_size - 1);
}

void gl_leak_counts_add(struct gl_leak_counts *counts, const struct gl_groups *leaks)
{
    for (size_t i = 0; i < leaks->list.count; i++) {
        const struct gl_group *group = gl_groups_at(leaks, i);
        unsigned class = class_of_slot(group->key.slot_size);
        uint64_t *by_class =
            group->key.stack == GL_NO_STACK ? counts->without_stack : counts->with_stack;
        if (class != GL_CLASS_LARGE)
            by_class[class] += group->amount.blocks;
    }
}

static void review_class(struct gl_focus *focus, unsigned class,
                         const struct gl_leak_counts *counts, bool requested)
{
    bool more_unknown = counts->without_stack[class] > focus->last.without_stack[class];
    bool more_known = counts->with_stack[class] > focus->last.with_stack[class];
    bool none_known = counts->without_stack[class] > 0 && counts->with_stack[class] == 0;
    if (gl_focus_is_dense(focus, class) && more_known && !(requested && more_unknown)) {
        /* Explained. What is left of the budget may still catch a rarer leak of this size. */
        if (focus->budget[class] > GL_FOCUS_SMALL_BUDGET)
            focus->budget[class] = GL_FOCUS_SMALL_BUDGET;
        focus->next_rest[class] = (2 * focus->next_rest[class] + 1) & LONGEST_REST;
        focus->rest[class] = focus->next_rest[class];
    } else if (more_unknown && !requested && focus->rest[class] > 0) {
        focus->rest[class]--;
    } else if (more_unknown || (requested && none_known)) {
        focus->budget[class] = GL_FOCUS_BUDGET;
    }
}

void gl_focus_review(struct gl_focus *focus, const struct gl_leak_counts *counts, bool requested)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        review_class(focus, class, counts, requested);
    focus->last = *counts;
}

void gl_focus_glance(struct gl_focus *focus, size_t slot_size)
{
    unsigned class = class_of_slot(slot_size);
    if (class != GL_CLASS_LARGE && focus->budget[class] < GL_FOCUS_SMALL_BUDGET)
        focus->budget[class] = GL_FOCUS_SMALL_BUDGET;
}

void gl_focus_forget_counts(struct gl_focus *focus)
{
    focus->last = (struct gl_leak_counts){0};
}
