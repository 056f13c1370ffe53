#include "preload/reporting/swept.h"

#include "preload/stacks/recorder.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/state.h"

static struct ledger {
    struct gl_groups reclaimed;
    struct gl_headcount taken_census; /* reclaimed or parked, of all time: each is told of once */
    struct gl_headcount kept_census;  /* of this sweep */
    struct gl_raw_collected sweep, last_sweep;
    bool used;
} ledger;

static void count(unsigned class, struct gl_amount amount, bool has_stack, enum gl_fate fate)
{
    struct gl_headcount *census = fate != GL_FATE_KEPT ? &ledger.taken_census : &ledger.kept_census;
    if (class != GL_CLASS_LARGE)
        (has_stack ? census->with_stack : census->without_stack)[class] += amount.blocks;
    gl_amount_add(&ledger.sweep.unreachable, amount);
    if (fate == GL_FATE_RECLAIMED)
        gl_amount_add(&ledger.sweep.reclaimed, amount);
    ledger.reclaimed.sampled = gl_options.stacks == GL_STACKS_SAMPLED;
    ledger.used = true;
}

static void on_sampled(struct gl_slot slot, struct gl_sample sample, enum gl_fate fate)
{
    count(slot.span->class, (struct gl_amount){gl_sample_request(slot, sample), 1},
          sample.stack != GL_NO_STACK, fate);
    if (fate == GL_FATE_RECLAIMED)
        gl_groups_count(&ledger.reclaimed, slot, &sample, GL_LEAK_RECLAIMED, GL_NO_STACK);
}

static void on_unsampled(unsigned class, size_t slot_size, size_t blocks, enum gl_fate fate)
{
    struct gl_group group = {
        .key = {.slot_size = class == GL_CLASS_LARGE ? 0 : slot_size, .kind = GL_LEAK_RECLAIMED},
        .amount = {slot_size * blocks, blocks},
        .flags = GL_FIGURE_ROUNDED,
    };
    count(class, group.amount, false, fate);
    if (fate == GL_FATE_RECLAIMED)
        gl_groups_add(&ledger.reclaimed, &group);
}

static void on_finished(void)
{
    if (!ledger.used)
        return;
    ledger.last_sweep = ledger.sweep;
    ledger.sweep = (struct gl_raw_collected){0};
    if (gl_options.stacks == GL_STACKS_SAMPLED) {
        for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
            ledger.kept_census.with_stack[class] += ledger.taken_census.with_stack[class];
            ledger.kept_census.without_stack[class] += ledger.taken_census.without_stack[class];
        }
        gl_focus_review(&gl_hunt.focus, &ledger.kept_census, false);
        gl_sampler_refocus();
    }
    ledger.kept_census = (struct gl_headcount){0};
}

const struct gl_sweep_observer gl_hunt_observer = {on_sampled, on_unsampled, on_finished};

const struct gl_groups *gl_ledger_reclaimed(void)
{
    return &ledger.reclaimed;
}

struct gl_raw_collected gl_ledger_last_sweep(void)
{
    return ledger.last_sweep;
}

/* The parent's sweeper may have been halfway through a change, so its table is not freed. */
void gl_ledger_after_fork(void)
{
    if (!ledger.used)
        return;
    ledger = (struct ledger){0};
    gl_hunt.focus.last = (struct gl_headcount){0};
}
