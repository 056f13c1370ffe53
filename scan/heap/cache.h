/* cache.h - one thread's stacks of free slots, and the fast paths of malloc and free.
 *
 * A zeroed cache is valid, and sends every call down the slow path.
 *
 * Invariant
 *   cache.stamp  A slot's address is in a register before its epoch is read. A thread stopped in
 *                between has the slot marked; one stopped earlier reads the new epoch. So the fast
 *                paths need no safepoint. */
#ifndef GL_CACHE_H
#define GL_CACHE_H

#include "scan/heap/heap.h"

#include <string.h>

struct gl_bin {
    _Alignas(64) struct gl_cached *top;
    struct gl_cached *bottom;
    struct gl_cached *limit; /* for frees; NULL where they take the slow path */
    uint64_t reciprocal;
    uint32_t countdown; /* the allocation that finds 1 here takes the slow path, to be sampled */
    uint16_t capacity, batch;
};

struct gl_cache {
    struct gl_bin bins[GL_CLASS_COUNT]; /* those of no class and of large blocks stay zeroed */
    unsigned shard;
};

/* Returns NULL when memory runs out. */
struct gl_cache *gl_cache_create(struct gl_heap *heap, unsigned shard);
void gl_cache_flush(struct gl_heap *heap, struct gl_cache *cache);

/* Returns a cached slot of a small class, with a NULL block when memory ran out. */
struct gl_cached gl_cache_take(struct gl_heap *heap, struct gl_cache *cache, unsigned class);

/* The same for a segregated class, in a cache that is not the zeroed one. */
struct gl_cached gl_cache_take_from_lane(struct gl_heap *heap, struct gl_cache *cache,
                                         unsigned class, unsigned lane);

/* Frees a small slot whatever its flags. */
void gl_cache_give(struct gl_heap *heap, struct gl_cache *cache, struct gl_slot slot);

GL_INLINE bool gl_cached_is_zeroed(struct gl_cached slot)
{
    return gl_load_relaxed(slot.state) == (GL_SLOT_CACHED | GL_SLOT_ZEROED);
}

/* Turns a cached slot into a block. Clear it first, so that old contents are never scanned. */
GL_INLINE void *gl_cached_hand_out(const struct gl_heap *heap, struct gl_cached slot)
{
    GL_CHECK("span.state", (gl_load_relaxed(slot.state) & (GL_SLOT_ALLOCATED | GL_SLOT_CACHED)) ==
                               GL_SLOT_CACHED);
    __asm__ volatile("" : "+r"(slot.block) : : "memory"); /* cache.stamp */
    gl_store_relaxed(slot.state, gl_load_relaxed(&heap->birth_state));
    return slot.block;
}

GL_INLINE bool gl_bin_can_pop(const struct gl_bin *bin)
{
    return bin->top != bin->bottom && bin->countdown > 1;
}

GL_INLINE struct gl_cached gl_bin_pop(struct gl_bin *bin)
{
    struct gl_cached *top = bin->top - 1, slot = *top;
    bin->countdown--;
    bin->top = top;
    return slot;
}

/* Overlapping stores instead of a loop, whose length could not be predicted. */
GL_INLINE void gl_clear_64_or_less(char *block, size_t slot_size)
{
    size_t last = slot_size - 16, middle = slot_size >> 1 & ~(size_t)15;
    memset(block, 0, 16);
    memset(block + last - middle, 0, 16);
    memset(block + middle, 0, 16);
    memset(block + last, 0, 16);
}

/* Returns a zeroed block, or NULL for the slow path. */
GL_INLINE void *gl_cache_alloc_tiny(const struct gl_heap *heap, struct gl_cache *cache,
                                    size_t request)
{
    struct gl_bin *bin = &cache->bins[gl_class_of_tiny(request)];
    if (GL_UNLIKELY(!gl_bin_can_pop(bin)))
        return NULL;
    struct gl_cached slot = gl_bin_pop(bin);
    char *block = slot.block;
    size_t size = (request | 15) + 1;
    if (GL_LIKELY(size <= 64)) {
        gl_clear_64_or_less(block, size);
    } else {
        memset(block, 0, 64);
        memset(block + size - 64, 0, 64);
        if (size > 128) {
            memset(block + 64, 0, 64);
            memset(block + size - 128, 0, 64);
        }
    }
    block = gl_cached_hand_out(heap, slot);
    if (!block)
        __builtin_unreachable();
    return block;
}

/* Returns false for the slow path: NULL, large, flagged and invalid blocks, and a full bin. */
GL_INLINE bool gl_cache_try_free(const struct gl_heap *heap, struct gl_cache *cache, void *block)
{
    gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, (uintptr_t)block);
    struct gl_bin *bin = &cache->bins[gl_entry_class(entry)];
    struct gl_cached *top = bin->top;
    if (GL_UNLIKELY((uintptr_t)top >= (uintptr_t)bin->limit))
        return false;
    uint64_t scaled = gl_entry_offset(entry, (uintptr_t)block) * bin->reciprocal;
    _Atomic uint8_t *state = &gl_entry_span(entry)->states[scaled >> GL_RECIPROCAL_SHIFT];
    if (GL_UNLIKELY((scaled & ((UINT64_C(1) << GL_RECIPROCAL_SHIFT) - 1)) >= bin->reciprocal ||
                    !gl_state_is_plain(gl_load_relaxed(state))))
        return false;
    gl_store_relaxed(state, GL_SLOT_CACHED | GL_SLOT_FREED);
    gl_keep_reachable(block);
    top->block = block;
    top->state = state;
    bin->top = top + 1;
    return true;
}

#endif
