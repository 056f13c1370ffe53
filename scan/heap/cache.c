#include "scan/heap/cache.h"

#include "scan/os/own.h"

/* A bin holds about this many bytes. Batches start small, for threads that allocate little. */
#define BIN_BYTES (32 * GL_KIB)
enum { MOST_SLOTS = 128, FIRST_BATCH = 4 };

static size_t capacity_of(const struct gl_class *class)
{
    return gl_min(gl_max(BIN_BYTES / class->size, 1), MOST_SLOTS);
}

struct gl_cache *gl_cache_create(struct gl_heap *heap, unsigned shard)
{
    size_t slots = 0;
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        slots += capacity_of(&heap->classes[class]);
    struct gl_cache *cache = gl_own_alloc(sizeof *cache + slots * sizeof(struct gl_cached));
    if (!cache)
        return NULL;
    cache->shard = shard % GL_SHARDS;
    for (unsigned used = heap->shards_used; used <= cache->shard;)
        atomic_compare_exchange_weak(&heap->shards_used, &used, cache->shard + 1);

    struct gl_cached *next = (struct gl_cached *)(cache + 1);
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
        size_t capacity = capacity_of(&heap->classes[class]);
        cache->bins[class] = (struct gl_bin){
            .top = next,
            .bottom = next,
            .limit = heap->honours_free ? next + capacity : NULL,
            .reciprocal = heap->classes[class].reciprocal,
            .capacity = (uint16_t)capacity,
        };
        next += capacity;
    }
    return cache;
}

static void flush(struct gl_heap *heap, struct gl_bin *bin)
{
    gl_heap_give_slots(heap, bin->bottom, (size_t)(bin->top - bin->bottom));
    bin->top = bin->bottom;
    bin->batch = 0;
}

void gl_cache_flush(struct gl_heap *heap, struct gl_cache *cache)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        flush(heap, &cache->bins[class]);
}

/* Sends every call for a segregated class down the slow path. */
static void close_bin(struct gl_heap *heap, struct gl_bin *bin)
{
    if (bin->limit)
        bin->limit = NULL; /* not in the zeroed cache, which threads share */
    if (bin->top != bin->bottom)
        flush(heap, bin);
}

static void open_bin(const struct gl_heap *heap, struct gl_bin *bin)
{
    if (heap->honours_free)
        bin->limit = bin->bottom + bin->capacity;
}

struct gl_cached gl_cache_take_from_lane(struct gl_heap *heap, struct gl_cache *cache,
                                         unsigned class, unsigned lane)
{
    close_bin(heap, &cache->bins[class]);
    return gl_heap_take_from_lane(heap, cache->shard, class, lane);
}

/* Three quarters, so that a change of direction does not hit the other end at once. */
static size_t full_batch(const struct gl_bin *bin)
{
    return bin->capacity - bin->capacity / 4U;
}

struct gl_cached gl_cache_take(struct gl_heap *heap, struct gl_cache *cache, unsigned class)
{
    struct gl_bin *bin = &cache->bins[class];
    if (bin->top == bin->bottom) {
        open_bin(heap, bin);
        bin->batch = (uint16_t)gl_min(gl_max(2 * (size_t)bin->batch, FIRST_BATCH), full_batch(bin));
        bin->top += gl_heap_take_slots(heap, cache->shard, class, bin->bottom, bin->batch);
    }
    return bin->top == bin->bottom ? (struct gl_cached){0} : *--bin->top;
}

void gl_cache_give(struct gl_heap *heap, struct gl_cache *cache, struct gl_slot slot)
{
    struct gl_bin *bin = &cache->bins[slot.span->class];
    struct gl_cached cached = {(void *)gl_slot_range(slot).start, &slot.span->states[slot.index]};
    gl_store_relaxed(cached.state, GL_SLOT_CACHED | GL_SLOT_FREED);
    if (!bin->capacity || gl_load_relaxed(&heap->segregated[slot.span->class])) {
        close_bin(heap, bin);
        gl_heap_give_slots(heap, &cached, 1);
        return;
    }
    open_bin(heap, bin);
    if (bin->top == bin->bottom + bin->capacity) {
        size_t oldest = full_batch(bin);
        gl_heap_give_slots(heap, bin->bottom, oldest);
        gl_cached_move_down(bin->bottom, oldest, bin->capacity - oldest);
        bin->top -= oldest;
    }
    *bin->top++ = cached;
}
