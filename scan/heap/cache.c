#include "scan/heap/cache.h"

#include "scan/os/features_x86_64.h"
#include "scan/os/own.h"

/* A bin holds about this many bytes. Batches start small, for threads that allocate little. */
#define BIN_BYTES (32 * GL_KIB)
enum { MOST_SLOTS = 128, FIRST_BATCH = 4 };
/* A bin opens after this many slow calls, and one more for each so many bytes of a slot. */
enum { FEWEST_SLOW_CALLS = 16, BYTES_PER_SLOW_CALL = 512 };

struct gl_cache *gl_cache_create(struct gl_heap *heap, unsigned shard)
{
    struct gl_cache *cache = gl_own_alloc(sizeof *cache);
    if (!cache)
        return NULL;
    cache->shard = shard % GL_SHARDS;
    if (gl_cpu_has_avx2()) {
        cache->tiny_limit = GL_TINY_LIMIT;
        cache->medium_limit = GL_AVX2_CLEAR_LIMIT;
    }
    for (unsigned used = heap->shards_used; used <= cache->shard;)
        atomic_compare_exchange_weak(&heap->shards_used, &used, cache->shard + 1);
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
        struct gl_bin *bin = &cache->bins[class];
        bin->slot_size = heap->classes[class].size;
        bin->reciprocal = UINT64_MAX / bin->slot_size + 1;
        bin->home = gl_entry_home(class, cache->shard);
        bin->capacity = (uint16_t)gl_min(gl_max(BIN_BYTES / bin->slot_size, 1), MOST_SLOTS);
        bin->calls_to_open = (uint16_t)(FEWEST_SLOW_CALLS + bin->slot_size / BYTES_PER_SLOW_CALL);
    }
    cache->next = heap->caches;
    while (!atomic_compare_exchange_weak(&heap->caches, &cache->next, cache))
        continue;
    return cache;
}

static size_t own_count(const struct gl_bin *bin)
{
    return (size_t)(bin->top - bin->slots);
}

static size_t foreign_count(const struct gl_bin *bin)
{
    const struct gl_cached *limit = bin->limit;
    return limit ? (size_t)(bin->slots + bin->capacity - limit) : 0;
}

/* ---- The collector's side ---- */

/* Under the lock. Counting comes first, for a child that is forked without the lock. */
static void rob(struct gl_heap *heap, struct gl_bin *bin)
{
    size_t first = bin->robbed, count = gl_excess(own_count(bin), first);
    bin->robbed = (uint8_t)(first + count);
    gl_heap_give_slots(heap, bin->slots + first, count);
    size_t foreign = foreign_count(bin);
    count = foreign - bin->robbed_foreign;
    bin->robbed_foreign = (uint8_t)foreign;
    gl_heap_give_slots(heap, bin->slots + bin->capacity - foreign, count);
}

void gl_caches_age(struct gl_heap *heap)
{
    for (struct gl_cache *cache = heap->caches; cache; cache = cache->next) {
        gl_lock(&heap->caches_lock, GL_RANK_PARKED);
        /* A slow call that began before the seal knows nothing of it. */
        bool busy = cache->busy;
        for (struct gl_bin *bin = cache->bins + 1; !busy && bin < cache->bins + GL_CLASS_LARGE;
             bin++) {
            uintptr_t floor = bin->floor;
            if (floor == GL_BIN_SEALED)
                rob(heap, bin);
            else if (floor)
                bin->floor = GL_BIN_SEALED;
        }
        gl_unlock(&heap->caches_lock);
    }
    gl_heap_drop_spare_spans(heap);
}

/* ---- The owner's side ---- */

static void drop_oldest(struct gl_bin *bin, size_t count)
{
    gl_cached_move_down(bin->slots, count, own_count(bin) - count);
    gl_store_relaxed(&bin->top, bin->top - count);
}

static void send_foreign_home(struct gl_heap *heap, struct gl_bin *bin)
{
    size_t count = foreign_count(bin);
    if (!count)
        return;
    gl_heap_give_slots(heap, bin->limit, count - bin->robbed_foreign);
    bin->robbed_foreign = 0;
    gl_store_relaxed(&bin->limit, bin->slots + bin->capacity);
}

GL_NOINLINE static void unseal(struct gl_heap *heap, struct gl_bin *bin)
{
    gl_lock(&heap->caches_lock, GL_RANK_PARKED);
    gl_store_relaxed(&bin->floor, (uintptr_t)bin->slots);
    gl_unlock(&heap->caches_lock);
    if (!bin->robbed && !bin->robbed_foreign)
        return;
    drop_oldest(bin, gl_min(bin->robbed, own_count(bin))); /* a handler may jump out of a pop */
    send_foreign_home(heap, bin);
    bin->robbed = 0;
    bin->batch = 0;
}

/* Until `leave`, the bin is the caller's alone. */
GL_INLINE struct gl_bin *enter(struct gl_heap *heap, struct gl_cache *cache, unsigned class)
{
    struct gl_bin *bin = &cache->bins[class];
    gl_store_relaxed(&cache->busy, gl_load_relaxed(&cache->busy) + 1);
    atomic_signal_fence(memory_order_seq_cst);
    if (GL_UNLIKELY(gl_load_relaxed(&bin->floor) == GL_BIN_SEALED))
        unseal(heap, bin);
    return bin;
}

GL_INLINE void leave(struct gl_cache *cache)
{
    atomic_store_explicit(&cache->busy, gl_load_relaxed(&cache->busy) - 1, memory_order_release);
}

static void flush(struct gl_heap *heap, struct gl_bin *bin)
{
    send_foreign_home(heap, bin);
    gl_heap_give_slots(heap, bin->slots, own_count(bin));
    gl_store_relaxed(&bin->top, bin->slots);
}

void gl_cache_flush(struct gl_heap *heap, struct gl_cache *cache)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
        if (!cache->bins[class].slots)
            continue;
        struct gl_bin *bin = enter(heap, cache, class);
        flush(heap, bin);
        bin->batch = 0;
        leave(cache);
    }
}

/* Sends every call for a segregated class down the slow path. */
static void close_bin(struct gl_heap *heap, struct gl_cache *cache, unsigned class)
{
    if (!cache->bins[class].limit && !own_count(&cache->bins[class]))
        return;
    struct gl_bin *bin = enter(heap, cache, class);
    flush(heap, bin);
    gl_store_relaxed(&bin->limit, NULL);
    leave(cache);
}

/* For a call that found the bin empty, full or closed. Returns whether it has an array. */
static bool open_bin(const struct gl_heap *heap, struct gl_bin *bin)
{
    if (bin->calls_to_open) {
        bin->calls_to_open--;
        return false;
    }
    if (!bin->slots) {
        bin->slots = gl_own_alloc(bin->capacity * sizeof *bin->slots);
        gl_store_relaxed(&bin->top, bin->slots);
        gl_store_relaxed(&bin->floor, (uintptr_t)bin->slots);
    }
    if (bin->slots && !bin->limit && heap->honours_free)
        gl_store_relaxed(&bin->limit, bin->slots + bin->capacity);
    return bin->slots != NULL;
}

struct gl_cached gl_cache_take_from_lane(struct gl_heap *heap, struct gl_cache *cache,
                                         unsigned class, unsigned lane)
{
    close_bin(heap, cache, class);
    return gl_heap_take_from_lane(heap, cache->shard, class, lane);
}

/* A batch is three quarters, so that a change of direction does not hit the other end at once. */
struct gl_cached gl_cache_take(struct gl_heap *heap, struct gl_cache *cache, unsigned class)
{
    struct gl_cached slot = {0};
    struct gl_bin *bin = enter(heap, cache, class);
    size_t count = own_count(bin);
    if (!count && open_bin(heap, bin)) {
        size_t quarter = bin->capacity / 4U;
        if (foreign_count(bin) > quarter)
            send_foreign_home(heap, bin);
        bin->batch =
            (uint16_t)gl_min(gl_max(2 * (size_t)bin->batch, FIRST_BATCH), bin->capacity - quarter);
        count = gl_heap_take_slots(heap, cache->shard, class, bin->slots, bin->batch);
    } else if (!count) {
        gl_heap_take_slots(heap, cache->shard, class, &slot, 1);
    }
    if (count) {
        slot = bin->slots[count - 1];
        gl_store_relaxed(&bin->top, bin->slots + count - 1);
    }
    leave(cache);
    return slot;
}

void gl_cache_give(struct gl_heap *heap, struct gl_cache *cache, struct gl_slot slot)
{
    unsigned class = slot.span->class;
    struct gl_cached cached = {(void *)gl_slot_range(slot).start, &slot.span->states[slot.index]};
    gl_store_relaxed(cached.state, GL_SLOT_CACHED | GL_SLOT_FREED);
    if (!cache->bins[class].capacity || gl_load_relaxed(&heap->segregated[class])) {
        close_bin(heap, cache, class);
        gl_heap_give_slots(heap, &cached, 1);
        return;
    }
    struct gl_bin *bin = enter(heap, cache, class);
    if (open_bin(heap, bin) && bin->top == bin->limit) {
        send_foreign_home(heap, bin);
        if (own_count(bin) > bin->capacity / 2U) {
            size_t oldest = own_count(bin) - bin->capacity / 4U;
            gl_heap_give_slots(heap, bin->slots, oldest);
            drop_oldest(bin, oldest);
        }
    }
    if ((uintptr_t)bin->top < (uintptr_t)bin->limit)
        gl_bin_push(bin, bin->top, bin->limit, gl_entry_home(class, slot.span->shard), cached);
    else
        gl_heap_give_slots(heap, &cached, 1);
    leave(cache);
}
