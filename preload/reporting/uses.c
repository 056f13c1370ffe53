#include "preload/reporting/uses.h"

#include "preload/stacks/recorder.h"
#include "preload/stacks/state.h"

#include <string.h>

/* The innermost frames that make a call site: enough to see past a wrapper of malloc. */
enum { SITE_FRAMES = 3 };

static struct gl_groups uses;

static bool same_site(uint32_t first, uint32_t second)
{
    if (first == second || first == GL_NO_STACK || second == GL_NO_STACK)
        return true; /* for all that is known */
    struct gl_stack a = gl_stacks_get(&gl_hunt.stacks, first);
    struct gl_stack b = gl_stacks_get(&gl_hunt.stacks, second);
    size_t depth = gl_min(gl_min(a.depth, b.depth), SITE_FRAMES);
    return memcmp(a.frames, b.frames, depth * sizeof *a.frames) == 0;
}

/* Call sites are hashed into lanes, so now and then two share an evicted page all the same. */
static bool has_strange_neighbour(struct gl_slot slot, struct gl_sample sample)
{
    const struct gl_span *span = slot.span;
    struct gl_range pages = gl_range_pages(gl_slot_range(slot));
    size_t size = gl_peek(&span->slot_size);
    size_t end =
        gl_min((pages.end - 1 - span->base) / size + 1, gl_heap_slot_count(&gl_heap, span));
    for (size_t i = (pages.start - span->base) / size; i < end; i++) {
        uint8_t state = gl_peek(&span->states[i]);
        if (state & GL_SLOT_SAMPLED && (gl_state_is_parked(state) || gl_state_is_live(state)) &&
            !same_site(sample.stack, span->samples[i].stack))
            return true;
    }
    return false;
}

void gl_hunt_on_use(struct gl_slot slot, bool named)
{
    const struct gl_sample *sample = named ? gl_slot_sample(slot) : NULL;
    if (sample && gl_peek(&slot.span->parking) && has_strange_neighbour(slot, *sample))
        sample = NULL;
    gl_lock(&gl_hunt.lock, GL_RANK_STACKS);
    gl_groups_count(&uses, slot, sample, 0, GL_NO_STACK);
    gl_unlock(&gl_hunt.lock);
}

const struct gl_groups *gl_uses(void)
{
    return &uses;
}

void gl_uses_after_fork(void)
{
    if (uses.index)
        gl_groups_free(&uses);
}
