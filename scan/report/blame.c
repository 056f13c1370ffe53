#include "scan/report/blame.h"

#include <string.h>

/* The innermost frames that make a call site: enough to see past a wrapper of malloc. */
enum { SITE_FRAMES = 3 };

static bool same_site(const struct gl_stacks *stacks, uint32_t first, uint32_t second)
{
    if (first == second || first == GL_NO_STACK || second == GL_NO_STACK)
        return true; /* for all that is known */
    struct gl_stack a = gl_stacks_get(stacks, first);
    struct gl_stack b = gl_stacks_get(stacks, second);
    size_t depth = gl_min(gl_min(a.depth, b.depth), SITE_FRAMES);
    return memcmp(a.frames, b.frames, depth * sizeof *a.frames) == 0;
}

/* Call sites are hashed into lanes, so now and then two share an evicted page all the same. */
static bool shares_page_with_other_site(const struct gl_heap *heap, const struct gl_stacks *stacks,
                                        struct gl_slot slot, struct gl_sample sample)
{
    const struct gl_span *span = slot.span;
    struct gl_range pages = gl_range_pages(gl_slot_range(slot));
    size_t size = gl_load_relaxed(&span->slot_size);
    size_t end = gl_min((pages.end - 1 - span->base) / size + 1, gl_heap_slot_count(heap, span));
    for (size_t i = (pages.start - span->base) / size; i < end; i++) {
        uint8_t state = gl_load_relaxed(&span->states[i]);
        if (state & GL_SLOT_SAMPLED && (gl_state_is_parked(state) || gl_state_is_live(state)) &&
            !same_site(stacks, sample.stack, span->samples[i].stack))
            return true;
    }
    return false;
}

const struct gl_sample *gl_sample_to_blame(const struct gl_heap *heap,
                                           const struct gl_stacks *stacks, struct gl_slot slot)
{
    const struct gl_sample *sample = gl_slot_sample(slot);
    if (sample && gl_load_relaxed(&slot.span->parking) &&
        shares_page_with_other_site(heap, stacks, slot, *sample))
        return NULL;
    return sample;
}
