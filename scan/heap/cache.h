/* cache.h - one thread's stacks of free slots, and the fast paths of malloc and free.
 *
 * A zeroed cache is valid, and sends every call down the slow path. A bin gets its array, for
 * good, only after some slow calls. Slots of other shards are not reused but sent home in batches,
 * or threads would go on writing to the same lines of states.
 *
 * The collector empties idle bins without their owner's help, in two visits of gl_caches_age. The
 * first seals a bin, so that every pop fails; the owner's next slow call unseals it, under the
 * heap's `caches_lock`. The second takes what a bin that is still sealed holds. A pop stores `top`
 * before it last looks for the seal, so one that was under way, and is stopped for however long,
 * either shows in `top` or fails. The time between the visits stands in for a fence.
 *
 * Invariant
 *   cache.stamp  A slot's address is in a register before its epoch is read. A thread stopped in
 *                between has the slot marked; one stopped earlier reads the new epoch. So the fast
 *                paths need no safepoint. */
#ifndef GL_CACHE_H
#define GL_CACHE_H

#include "scan/heap/clear_avx2.h"
#include "scan/heap/heap.h"

#include <string.h>

/* Two stacks in one array: the slots to reuse grow up to `top`, and foreign ones down to `limit`.
 */
struct gl_bin {
    _Alignas(64) struct gl_cached *_Atomic top;
    struct gl_cached *_Atomic limit; /* NULL where frees take the slow path */
    _Atomic uintptr_t floor;         /* for pops: `slots`, or GL_BIN_SEALED */
    uint64_t reciprocal;             /* as a class's, but scaled by 1 << 64 */
    uint32_t countdown; /* the allocation that finds 1 here takes the slow path, to be sampled */
    uint32_t slot_size;
    uint16_t home; /* gl_entry_home of the slots that are not foreign */

    uint16_t capacity;
    uint16_t batch;
    uint16_t calls_to_open;         /* slow ones, before it gets `slots` */
    uint8_t robbed, robbed_foreign; /* slots at either end that the collector has taken */
    struct gl_cached *slots;
};
#define GL_BIN_SEALED UINTPTR_MAX

struct gl_cache {
    struct gl_bin bins[GL_CLASS_COUNT]; /* those of no class and of large blocks stay zeroed */
    char sink[32];
    size_t tiny_limit, medium_limit; /* of the requests that gl_cache_try_alloc can clear */
    unsigned shard;
    _Atomic unsigned busy; /* slow calls under way */
    struct gl_cache *next;
};

/* Returns NULL when memory runs out. */
struct gl_cache *gl_cache_create(struct gl_heap *heap, unsigned shard);
void gl_cache_flush(struct gl_heap *heap, struct gl_cache *cache);

/* From one thread, about once a second: empties the bins that no allocation has used since the
 * last call, and retires the spans that this leaves empty. */
void gl_caches_age(struct gl_heap *heap);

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

/* Opaque to the compiler, which would otherwise compute each field's address apart. */
GL_INLINE struct gl_bin *gl_bin_of(struct gl_cache *cache, unsigned class)
{
    struct gl_bin *bin = &cache->bins[class];
    __asm__("" : "+r"(bin));
    return bin;
}

/* Returns false for the slow path. */
GL_INLINE bool gl_bin_pop(struct gl_bin *bin, struct gl_cached *slot)
{
    struct gl_cached *top = gl_load_relaxed(&bin->top);
    uint32_t countdown = bin->countdown;
    if (GL_UNLIKELY((uintptr_t)top <= gl_load_relaxed(&bin->floor) || countdown <= 1))
        return false;
    *slot = top[-1];
    atomic_signal_fence(memory_order_seq_cst);
    gl_store_relaxed(&bin->top, top - 1);
    atomic_signal_fence(memory_order_seq_cst);
    if (GL_UNLIKELY(gl_load_relaxed(&bin->floor) == GL_BIN_SEALED)) {
        gl_store_relaxed(&bin->top, top);
        return false;
    }
    bin->countdown = countdown - 1;
    return true;
}

/* Returns a zeroed block, or NULL: for the slow path, a larger request, or a CPU without AVX2. */
GL_INLINE void *gl_cache_try_alloc(const struct gl_heap *heap, struct gl_cache *cache,
                                   size_t request)
{
    struct gl_cached slot;
    if (GL_LIKELY(request < cache->tiny_limit)) {
        if (GL_UNLIKELY(!gl_bin_pop(gl_bin_of(cache, gl_class_of_tiny(request)), &slot)))
            return NULL;
        gl_clear_tiny_avx2(slot.block, request, cache->sink);
    } else {
        if (request >= cache->medium_limit)
            return NULL;
        struct gl_bin *bin = gl_bin_of(cache, gl_class_of_medium(request));
        if (GL_UNLIKELY(!gl_bin_pop(bin, &slot)))
            return NULL;
        gl_clear_medium_avx2(slot.block, bin->slot_size);
    }
    void *block = gl_cached_hand_out(heap, slot);
    if (!block)
        __builtin_unreachable();
    return block;
}

/* For a bin with room. `home` is from the entry of the slot's chunk. */
GL_INLINE void gl_bin_push(struct gl_bin *bin, struct gl_cached *top, struct gl_cached *limit,
                           uint16_t home, struct gl_cached slot)
{
    if (GL_LIKELY(home == bin->home)) {
        top->block = slot.block;
        top->state = slot.state;
        atomic_store_explicit(&bin->top, top + 1, memory_order_release);
    } else {
        limit[-1].block = slot.block;
        limit[-1].state = slot.state;
        atomic_store_explicit(&bin->limit, limit - 1, memory_order_release);
    }
}

/* Finds the state of the small slot that starts at `block`. A slot in a span's slack is absent. */
GL_INLINE bool gl_bin_find_state(const struct gl_bin *bin, gl_chunk_entry entry, const void *block,
                                 _Atomic uint8_t **state)
{
    __uint128_t scaled = (__uint128_t)gl_entry_offset(entry, (uintptr_t)block) * bin->reciprocal;
    if (GL_UNLIKELY((uint64_t)scaled >= bin->reciprocal))
        return false;
    *state = &gl_entry_span(entry)->states[scaled >> 64];
    return true;
}

/* Adds `flags` to the state of a small, plain block. Returns false for any other pointer. */
GL_INLINE bool gl_cache_try_flag(const struct gl_heap *heap, struct gl_cache *cache, void *block,
                                 uint8_t flags)
{
    gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, (uintptr_t)block);
    _Atomic uint8_t *state;
    if (!gl_bin_find_state(&cache->bins[gl_entry_class(entry)], entry, block, &state))
        return false;
    uint8_t seen = gl_load_relaxed(state);
    bool done = gl_state_is_plain(seen) &&
                (!flags || atomic_compare_exchange_strong(state, &seen, seen | flags));
    gl_keep_reachable(block);
    return done;
}

/* Returns false for the slow path: NULL, large, flagged and invalid blocks, and a full bin. */
GL_INLINE bool gl_cache_try_free(const struct gl_heap *heap, struct gl_cache *cache, void *block)
{
    gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, (uintptr_t)block);
    struct gl_bin *bin = gl_bin_of(cache, gl_entry_class(entry));
    _Atomic uint8_t *state;
    if (GL_UNLIKELY(!entry || !gl_bin_find_state(bin, entry, block, &state)))
        return false;
    struct gl_cached *top = gl_load_relaxed(&bin->top), *limit = gl_load_relaxed(&bin->limit);
    if (GL_UNLIKELY((uintptr_t)top >= (uintptr_t)limit ||
                    !gl_state_is_plain(gl_load_relaxed(state))))
        return false;
    gl_store_relaxed(state, GL_SLOT_CACHED | GL_SLOT_FREED);
    gl_keep_reachable(block);
    gl_bin_push(bin, top, limit, (uint16_t)entry, (struct gl_cached){block, state});
    return true;
}

#endif
