#include "scan/report/swept.h"

static void add_amount(struct gl_swept *swept, unsigned class, struct gl_amount amount,
                       bool has_stack, enum gl_leak_kind kind)
{
    bool taken = kind == GL_LEAK_RECLAIMED || kind == GL_LEAK_PARKED;
    struct gl_leak_counts *counts = taken ? &swept->taken : &swept->kept;
    if (class != GL_CLASS_LARGE)
        (has_stack ? counts->with_stack : counts->without_stack)[class] += amount.blocks;
    gl_amount_add(&swept->sweep.unreachable, amount);
    if (kind == GL_LEAK_RECLAIMED)
        gl_amount_add(&swept->sweep.reclaimed, amount);
    swept->used = true;
}

void gl_swept_add_sample(struct gl_swept *swept, struct gl_slot slot, struct gl_sample sample,
                         enum gl_leak_kind kind, bool sampled)
{
    add_amount(swept, slot.span->class, (struct gl_amount){gl_sample_request(slot, sample), 1},
               sample.stack != GL_NO_STACK, kind);
    swept->reclaimed.sampled = sampled;
    if (kind == GL_LEAK_RECLAIMED)
        gl_groups_count(&swept->reclaimed, slot, &sample, kind, GL_NO_STACK);
}

void gl_swept_add_slots(struct gl_swept *swept, unsigned class, size_t slot_size, size_t count,
                        enum gl_leak_kind kind)
{
    struct gl_group group = {
        .key = {.slot_size = class == GL_CLASS_LARGE ? 0 : slot_size, .kind = kind},
        .amount = {slot_size * count, count},
        .flags = GL_FIGURE_ROUNDED,
    };
    add_amount(swept, class, group.amount, false, kind);
    if (kind == GL_LEAK_RECLAIMED)
        gl_groups_add(&swept->reclaimed, &group);
}

bool gl_swept_finish(struct gl_swept *swept, struct gl_focus *focus)
{
    if (!swept->used)
        return false;
    swept->last = swept->sweep;
    swept->sweep = (struct gl_raw_collected){0};
    if (focus) {
        for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
            swept->kept.with_stack[class] += swept->taken.with_stack[class];
            swept->kept.without_stack[class] += swept->taken.without_stack[class];
        }
        gl_focus_review(focus, &swept->kept, false);
    }
    swept->kept = (struct gl_leak_counts){0};
    return focus != NULL;
}

/* The parent's sweeper may have been halfway through a change, so its table is not freed. */
void gl_swept_after_fork(struct gl_swept *swept, struct gl_focus *focus)
{
    if (!swept->used)
        return;
    *swept = (struct gl_swept){0};
    gl_focus_forget_counts(focus);
}
