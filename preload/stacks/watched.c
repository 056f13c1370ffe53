#include "preload/stacks/watched.h"

#include "preload/host/host.h"

uintptr_t gl_watch_block(uintptr_t address)
{
    struct gl_slot slot;
    if (!gl_heap_find(&gl_heap, address, &slot) || !gl_state_is_live(gl_slot_state(slot)))
        return 0;
    const struct gl_sample *old = gl_slot_sample(slot);
    struct gl_sample sample = old ? *old : (struct gl_sample){0};
    sample.watched = true;
    return gl_heap_add_sample(&gl_heap, slot, sample) ? gl_slot_range(slot).start : 0;
}
