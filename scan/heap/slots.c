/* slots.c - small slots, on their way between spans and the threads' caches. */
#include "scan/heap/shard.h"
#include "scan/os/own.h"

/* Until a shard holds this much, most of its spans are the first of their class. */
#define DENSE_SHARD (4 * GL_MIB)

/* At the back, so that a span gathers more free slots before its turn comes. */
static void add_to_ring(struct gl_shard *shard, struct gl_span *span)
{
    GL_CHECK_LOCKED(&shard->lock);
    struct gl_span **ring = gl_shard_ring(shard, span->class, span->lane), *first = *ring;
    span->listed = true;
    span->next = first ? first : span;
    span->previous = first ? first->previous : span;
    span->next->previous = span->previous->next = span;
    if (!first)
        *ring = span;
}

void gl_shard_remove(struct gl_shard *shard, struct gl_span *span)
{
    GL_CHECK_LOCKED(&shard->lock);
    span->listed = false;
    span->previous->next = span->next;
    span->next->previous = span->previous;
    struct gl_span **ring = gl_shard_ring(shard, span->class, span->lane);
    if (*ring == span)
        *ring = span->next == span ? NULL : span->next;
}

static size_t take_from_span(struct gl_span *span, size_t slot_count, struct gl_cached *slots,
                             size_t count)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t taken = 0, index = span->cursor, size = gl_load_relaxed(&span->slot_size);
    uintptr_t base = span->base;
    for (size_t group = index & ~(size_t)7; group < slot_count && taken < count; group += 8) {
        uint64_t states = __atomic_load_n((uint64_t *)&span->states[group], __ATOMIC_ACQUIRE);
        uint64_t available = ~(states >> 7 | states >> 2) & ones; /* not allocated, not cached */
        for (; available && taken < count; available &= available - 1) {
            unsigned bit = (unsigned)__builtin_ctzl(available);
            size_t slot = group + bit / 8;
            gl_store_relaxed(&span->states[slot], (uint8_t)(states >> bit) | GL_SLOT_CACHED);
            slots[count - ++taken] =
                (struct gl_cached){(void *)(base + slot * size), &span->states[slot]};
        }
        index = available ? group : group + 8;
    }
    span->cursor = (uint16_t)index;
    span->taken = (int16_t)(span->taken + (int)taken);
    return taken;
}

GL_INLINE size_t take_slots(struct gl_heap *heap, unsigned shard_index, unsigned class,
                            unsigned lane, struct gl_cached *slots, size_t count)
{
    struct gl_shard *shard = &heap->shards[shard_index];
    const struct gl_class *layout = &heap->classes[class];
    size_t missing = count; /* filled from the back: a cache pops them in address order */
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (lane && !shard->lanes[class])
        shard->lanes[class] = gl_own_alloc(GL_LANES * sizeof(struct gl_span *));
    lane = shard->lanes[class] ? lane : 0;
    bool sparse = lane || gl_load_relaxed(&shard->taken_bytes) < DENSE_SHARD;
    while (missing) {
        struct gl_span *span = *gl_shard_ring(shard, class, lane);
        if (!span && missing == count &&
            (span = gl_span_create(heap, shard_index, class, layout->size, GL_CHUNK,
                                   sparse ? GL_RUN_SPARSE : GL_RUN_SLOTS))) {
            span->lane = (uint8_t)lane;
            gl_descriptor_publish(heap, gl_span_range(span), span);
            add_to_ring(shard, span);
        }
        if (!span)
            break;
        missing -= take_from_span(span, layout->slots, slots, missing);
        if (span->cursor >= layout->slots)
            gl_shard_remove(shard, span);
    }
    gl_shard_account(shard, (count - missing) * layout->size, 0);
    gl_unlock(&shard->lock);
    if (missing)
        gl_cached_move_down(slots, missing, count - missing);
    return count - missing;
}

size_t gl_heap_take_slots(struct gl_heap *heap, unsigned shard, unsigned class,
                          struct gl_cached *slots, size_t count)
{
    return take_slots(heap, shard, class, 0, slots, count);
}

struct gl_cached gl_heap_take_from_lane(struct gl_heap *heap, unsigned shard, unsigned class,
                                        unsigned lane)
{
    struct gl_cached slot = {0};
    take_slots(heap, shard, class, lane, &slot, 1);
    return slot;
}

void gl_heap_leave_lane(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&shard->lock, GL_RANK_SHARD);
    bool listed = span->listed;
    if (listed)
        gl_shard_remove(shard, span);
    span->lane = 0;
    if (listed)
        add_to_ring(shard, span);
    gl_unlock(&shard->lock);
}

/* While marking, empty spans stay: their descriptors could not be reused anyway. The last span of
 * a class stays too, so that one block coming and going does not make a span each time. */
static void after_giving(struct gl_heap *heap, struct gl_span *span, size_t count)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_shard_account(shard, 0, count * gl_load_relaxed(&span->slot_size));
    span->taken = (int16_t)(span->taken - (int)count);
    span->trimmed = false;
    if (!span->listed)
        add_to_ring(shard, span);
    if (span->taken == 0 && heap->phase != GL_HEAP_MARKING &&
        (span->next != span || span->chunks > 1 || span->flags)) {
        gl_shard_remove(shard, span);
        gl_span_retire(heap, span);
    }
}

void gl_shard_take_back(struct gl_heap *heap, struct gl_span *span, size_t count)
{
    GL_CHECK_LOCKED(&heap->shards[span->shard].lock);
    if (span->class != GL_CLASS_LARGE) {
        span->cursor = 0;
        after_giving(heap, span, count);
    } else if (count) {
        gl_shard_account(&heap->shards[span->shard], 0, span->slot_size);
        gl_span_retire(heap, span);
    }
}

void gl_heap_give_slots(struct gl_heap *heap, const struct gl_cached *slots, size_t count)
{
    struct gl_shard *locked = NULL;
    for (size_t i = 0; i < count;) {
        gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, (uintptr_t)slots[i].block);
        struct gl_span *span = gl_entry_span(entry);
        if (locked != &heap->shards[span->shard]) {
            if (locked)
                gl_unlock(&locked->lock);
            locked = &heap->shards[span->shard];
            gl_lock(&locked->lock, GL_RANK_SHARD);
        }
        size_t first = i, lowest = span->cursor, index;
        size_t slot_count = heap->classes[gl_entry_class(entry)].slots;
        for (; i < count &&
               (index = (uintptr_t)slots[i].state - (uintptr_t)span->states) < slot_count;
             i++) {
            gl_store_relaxed(slots[i].state,
                             gl_load_relaxed(slots[i].state) & (uint8_t)~GL_SLOT_CACHED);
            lowest = gl_min(lowest, index);
        }
        span->cursor = (uint16_t)lowest;
        after_giving(heap, span, i - first);
    }
    if (locked)
        gl_unlock(&locked->lock);
}

void gl_heap_swept(struct gl_heap *heap, struct gl_span *span, size_t count)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&shard->lock, GL_RANK_SHARD);
    /* An empty span that is not listed was retired since the sweeper found it. */
    if (count || (span->taken == 0 && span->listed))
        gl_shard_take_back(heap, span, count);
    gl_unlock(&shard->lock);
}
