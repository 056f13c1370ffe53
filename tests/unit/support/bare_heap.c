#include "tests/unit/support/bare_heap.h"

struct gl_heap heap;
struct gl_marking marking;
_Thread_local struct gl_cache *cache;

void set_up_heap(void)
{
    gl_heap_init(&heap);
    cache = gl_cache_create(&heap, 0);
    require(cache && gl_marking_init(&marking, &heap));
}

uintptr_t allocate(size_t request)
{
    unsigned class = gl_class_of(request);
    void *block = gl_cache_try_alloc(&heap, cache, request);
    if (block)
        return (uintptr_t)block;
    if (class != GL_CLASS_LARGE)
        cache->bins[class].countdown = UINT32_MAX;
    struct gl_cached slot = class == GL_CLASS_LARGE
                                ? gl_heap_take_large(&heap, cache->shard, request, GL_MIN_ALIGNMENT)
                                : gl_cache_take(&heap, cache, class);
    if (!slot.block)
        return 0;
    if (!gl_cached_is_zeroed(slot))
        memset(slot.block, 0, slot_of((uintptr_t)slot.block).span->slot_size);
    return (uintptr_t)gl_cached_hand_out(&heap, slot);
}

void release(uintptr_t block)
{
    if (gl_cache_try_free(&heap, cache, (void *)block))
        return;
    struct gl_slot slot = slot_of(block);
    if (slot.span->class != GL_CLASS_LARGE) {
        gl_cache_give(&heap, cache, slot);
        return;
    }
    slot.span->states[0] = GL_SLOT_FREED;
    gl_heap_free_large(&heap, slot.span);
    gl_chunks_shed_all(&heap.chunks);
}

struct gl_slot slot_of(uintptr_t address)
{
    struct gl_slot slot = {0};
    require(gl_heap_find(&heap, address, &slot));
    return slot;
}

bool is_allocated(uintptr_t address)
{
    struct gl_slot slot;
    return gl_heap_find(&heap, address, &slot) && gl_slot_state(slot) & GL_SLOT_ALLOCATED;
}

void begin_marking(bool minor)
{
    gl_heap_set_phase(&heap, GL_HEAP_MARKING);
    gl_marking_reset(&marking, minor);
}

static bool always(void *context)
{
    (void)context;
    return true;
}

void drain(unsigned markers)
{
    require(gl_marking_drain(&marking, markers, always, NULL));
}

void reach_verdict(void)
{
    drain(1 + marking.helper_count);
    require(!marking.overflowed && !marking.unreadable);
    gl_heap_advance_epoch(&heap);
}

struct gl_sweep sweep_with(struct gl_sweep sweep)
{
    sweep.heap = &heap;
    gl_heap_set_phase(&heap, GL_HEAP_SWEEPING);
    gl_sweep(&sweep);
    gl_heap_set_phase(&heap, GL_HEAP_IDLE);
    return sweep;
}

struct gl_sweep collect(enum gl_mode mode, const uintptr_t *roots, size_t count)
{
    begin_marking(false);
    gl_marker_root(marking.leader,
                   (struct gl_range){(uintptr_t)roots, (uintptr_t)roots + 8 * count});
    reach_verdict();
    return sweep_with((struct gl_sweep){.mode = mode});
}
