#include "scan/heap/heap.h"

#include "scan/heap/doubts.h"
#include "scan/heap/parked.h"
#include "scan/heap/shard.h"
#include "scan/os/own.h"

#include <string.h>

#define LARGEST_REQUEST (GL_AREA_MAX / 2)

void gl_heap_init(struct gl_heap *heap)
{
    heap->birth_state = GL_SLOT_ALLOCATED;
    heap->honours_free = true;
    heap->clear_limit = SIZE_MAX;
    heap->shards_used = 1;
    gl_chunks_init(&heap->chunks);
    gl_classes_init(heap->classes);
}

size_t gl_heap_used_bytes(const struct gl_heap *heap)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < gl_peek(&heap->shards_used); i++)
        bytes += gl_peek(&heap->shards[i].taken_bytes);
    return bytes > SIZE_MAX / 2 ? 0 : bytes; /* a slot may be given back to a withdrawn span */
}

size_t gl_heap_handed_bytes(const struct gl_heap *heap)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < gl_peek(&heap->shards_used); i++)
        bytes += gl_peek(&heap->shards[i].handed_bytes);
    return bytes;
}

size_t gl_heap_footprint(const struct gl_heap *heap)
{
    return (gl_peek(&heap->chunks.taken_count) + gl_peek(&heap->chunks.resident_free_count))
           << GL_CHUNK_SHIFT;
}

unsigned gl_heap_slack_percent(const struct gl_heap *heap)
{
    size_t chunks = gl_peek(&heap->chunks.taken_count) + gl_chunks_spare(&heap->chunks);
    size_t occupied = chunks << GL_CHUNK_SHIFT;
    return (unsigned)(gl_excess(occupied, gl_heap_used_bytes(heap)) * 100 / occupied);
}

static void account(struct gl_shard *shard, size_t taken, size_t given)
{
    gl_poke(&shard->taken_bytes, gl_peek(&shard->taken_bytes) + taken - given);
    gl_poke(&shard->handed_bytes, gl_peek(&shard->handed_bytes) + taken);
}

/* ---- Descriptors ---- */

static size_t descriptor_bytes(const struct gl_heap *heap, unsigned class)
{
    return sizeof(struct gl_span) + 2 * (size_t)heap->classes[class].table_bytes;
}

void gl_descriptor_publish(struct gl_heap *heap, struct gl_range range, const struct gl_span *span)
{
    _Atomic gl_chunk_entry *entry =
        gl_chunks_table(&heap->chunks) + (range.start - heap->chunks.space.base) / GL_CHUNK;
    for (size_t i = 0; i < (range.end - range.start) / GL_CHUNK; i++) {
        gl_chunk_entry value = span ? (uintptr_t)span << 16 | (i & 0xff) << 8 | span->class : 0;
        atomic_store_explicit(&entry[i], value, memory_order_release); /* span.publish */
    }
}

struct gl_span *gl_descriptor_create(const struct gl_heap *heap, unsigned class)
{
    const struct gl_class *layout = &heap->classes[class];
    struct gl_span *span = gl_own_alloc(descriptor_bytes(heap, class));
    if (!span)
        return NULL;
    span->class = (uint8_t) class;
    memset((void *)(span->states + layout->slots), GL_SLOT_ABSENT,
           (size_t)layout->table_bytes - layout->slots);
    return span;
}

/* The span is not published yet. */
static struct gl_span *create_span(struct gl_heap *heap, unsigned shard, unsigned class,
                                   size_t slot_size, size_t alignment, enum gl_run_use use)
{
    const struct gl_class *layout = &heap->classes[class];
    size_t chunks = gl_align_up(slot_size * layout->slots, GL_CHUNK) / GL_CHUNK;
    struct gl_span *span = gl_descriptor_create(heap, class);
    if (!span)
        return NULL;
    struct gl_chunk_run run = gl_chunks_take(&heap->chunks, chunks, alignment, use);
    if (!run.start) {
        gl_own_free(span, descriptor_bytes(heap, class));
        return NULL;
    }
    span->base = run.start;
    gl_poke(&span->slot_size, slot_size);
    span->chunks = (uint32_t)chunks;
    span->shard = (uint8_t)shard;
    if (!run.zeroed)
        memset((void *)span->states, GL_SLOT_FREED, layout->slots);
    return span;
}

void gl_descriptor_free(const struct gl_heap *heap, struct gl_span *span)
{
    size_t slots = gl_heap_slot_count(heap, span);
    gl_own_free(span->samples, slots * sizeof *span->samples);
    gl_own_free(span->checksums, slots * sizeof *span->checksums);
    gl_own_free(span, descriptor_bytes(heap, span->class));
}

static bool may_be_pointed_to(const struct gl_heap *heap, struct gl_span *span)
{
    for (size_t at = 0; at < heap->classes[span->class].table_bytes; at += 8)
        if (gl_bytes_load(&gl_heap_marks(heap, span)[at]))
            return true;
    return heap->phase == GL_HEAP_MARKING;
}

static void give_chunks(struct gl_heap *heap, struct gl_span *span, struct gl_range range,
                        bool reclaimed)
{
    if (heap->doubtful && may_be_pointed_to(heap, span))
        for (uintptr_t at = range.start; at < range.end; at += GL_CHUNK)
            gl_heap_doubt(heap, at);
    gl_descriptor_publish(heap, range, NULL);
    if (span->flags & GL_SPAN_REMAPPED) {
        atomic_thread_fence(memory_order_seq_cst); /* a barrier that begins now sees no span */
        if (heap->before_remapping)
            heap->before_remapping(range);
    }
    /* Chunks that cannot be restored are lost rather than handed out. */
    if (gl_chunks_restore(&heap->chunks, range, span->flags))
        gl_chunks_give(&heap->chunks, range, reclaimed);
}

/* Under the shard's lock, as are all that take a span below. */
void gl_shard_discard(struct gl_heap *heap, struct gl_span *span)
{
    span->next = heap->shards[span->shard].retired;
    heap->shards[span->shard].retired = span;
}

static void retire(struct gl_heap *heap, struct gl_span *span)
{
    bool reclaimed =
        memchr((void *)span->states, GL_SLOT_RECLAIMED, gl_heap_slot_count(heap, span));
    give_chunks(heap, span, gl_span_range(span), reclaimed);
    if (heap->phase == GL_HEAP_IDLE)
        gl_descriptor_free(heap, span);
    else
        gl_shard_discard(heap, span);
}

/* ---- Small slots ---- */

static struct gl_span **ring_of(struct gl_shard *shard, unsigned class, unsigned lane)
{
    return lane ? &shard->lanes[class][lane] : &shard->partial[class];
}

/* At the back, so that a span gathers more free slots before its turn comes. */
static void enlist(struct gl_shard *shard, struct gl_span *span)
{
    struct gl_span **ring = ring_of(shard, span->class, span->lane), *first = *ring;
    span->listed = true;
    span->next = first ? first : span;
    span->previous = first ? first->previous : span;
    span->next->previous = span->previous->next = span;
    if (!first)
        *ring = span;
}

void gl_shard_delist(struct gl_shard *shard, struct gl_span *span)
{
    span->listed = false;
    span->previous->next = span->next;
    span->next->previous = span->previous;
    struct gl_span **ring = ring_of(shard, span->class, span->lane);
    if (*ring == span)
        *ring = span->next == span ? NULL : span->next;
}

static size_t take_from_span(struct gl_span *span, size_t slot_count, struct gl_cached *slots,
                             size_t count)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t taken = 0, index = span->cursor, size = gl_peek(&span->slot_size);
    uintptr_t base = span->base;
    for (size_t group = index & ~(size_t)7; group < slot_count && taken < count; group += 8) {
        uint64_t states = __atomic_load_n((uint64_t *)&span->states[group], __ATOMIC_ACQUIRE);
        uint64_t available = ~(states >> 7 | states >> 2) & ones; /* not allocated, not cached */
        for (; available && taken < count; available &= available - 1) {
            unsigned bit = (unsigned)__builtin_ctzl(available);
            size_t slot = group + bit / 8;
            gl_poke(&span->states[slot], (uint8_t)(states >> bit) | GL_SLOT_CACHED);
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
    while (missing) {
        struct gl_span *span = *ring_of(shard, class, lane);
        if (!span && missing == count &&
            (span = create_span(heap, shard_index, class, layout->size, GL_CHUNK,
                                lane ? GL_RUN_LANE : GL_RUN_SLOTS))) {
            span->lane = (uint8_t)lane;
            gl_descriptor_publish(heap, gl_span_range(span), span);
            enlist(shard, span);
        }
        if (!span)
            break;
        missing -= take_from_span(span, layout->slots, slots, missing);
        if (span->cursor >= layout->slots)
            gl_shard_delist(shard, span);
    }
    account(shard, (count - missing) * layout->size, 0);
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
        gl_shard_delist(shard, span);
    span->lane = 0;
    if (listed)
        enlist(shard, span);
    gl_unlock(&shard->lock);
}

/* While marking, empty spans stay: their descriptors could not be reused anyway. The last span of
 * a class stays too, so that one block coming and going does not make a span each time. */
static void after_giving(struct gl_heap *heap, struct gl_span *span, size_t count)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    account(shard, 0, count * gl_peek(&span->slot_size));
    span->taken = (int16_t)(span->taken - (int)count);
    if (!span->listed)
        enlist(shard, span);
    if (span->taken == 0 && heap->phase != GL_HEAP_MARKING &&
        (span->next != span || span->chunks > 1 || span->flags)) {
        gl_shard_delist(shard, span);
        retire(heap, span);
    }
}

void gl_shard_take_back(struct gl_heap *heap, struct gl_span *span, size_t count)
{
    if (span->class != GL_CLASS_LARGE) {
        span->cursor = 0;
        after_giving(heap, span, count);
    } else if (count) {
        account(&heap->shards[span->shard], 0, span->slot_size);
        retire(heap, span);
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
            gl_poke(slots[i].state, gl_peek(slots[i].state) & (uint8_t)~GL_SLOT_CACHED);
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

size_t gl_heap_trim(struct gl_heap *heap)
{
    for (unsigned i = 0; i < heap->shards_used; i++) {
        struct gl_shard *shard = &heap->shards[i];
        gl_lock(&shard->lock, GL_RANK_SHARD);
        for (unsigned class = 1; class < GL_CLASS_LARGE && heap->phase == GL_HEAP_IDLE; class ++) {
            struct gl_span *span = shard->partial[class], *last = span ? span->previous : NULL;
            for (struct gl_span *next; span; span = next) {
                next = span == last ? NULL : span->next;
                if (span->taken == 0) {
                    gl_shard_delist(shard, span);
                    retire(heap, span);
                }
            }
        }
        gl_unlock(&shard->lock);
    }
    return gl_chunks_release(&heap->chunks, 0);
}

/* ---- Large blocks ---- */

struct gl_cached gl_heap_take_large(struct gl_heap *heap, unsigned shard_index, size_t request,
                                    size_t alignment)
{
    if (request > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return (struct gl_cached){0};
    struct gl_shard *shard = &heap->shards[shard_index];
    size_t size = gl_align_up(request + 1, GL_PAGE);
    gl_lock(&shard->lock, GL_RANK_SHARD);
    struct gl_span *span =
        create_span(heap, shard_index, GL_CLASS_LARGE, size, alignment, GL_RUN_BLOCK);
    if (span) {
        gl_poke(span->states, gl_peek(span->states) | GL_SLOT_CACHED);
        gl_descriptor_publish(heap, gl_span_range(span), span);
        account(shard, size, 0);
    }
    gl_unlock(&shard->lock);
    return span ? (struct gl_cached){(void *)span->base, span->states} : (struct gl_cached){0};
}

void gl_heap_give_large(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (span->parking) { /* its pages have to be recalled first */
        span->states[0] = GL_SLOT_WITHDRAWN | GL_SLOT_FREED;
        gl_parked_want(heap, span);
    } else {
        gl_shard_take_back(heap, span, 1);
    }
    gl_unlock(&shard->lock);
}

bool gl_heap_resize_large(struct gl_heap *heap, struct gl_span *span, size_t request)
{
    if (request > LARGEST_REQUEST || span->flags)
        return false;
    struct gl_shard *shard = &heap->shards[span->shard];
    size_t size = gl_align_up(request + 1, GL_PAGE), old_size = span->slot_size;
    struct gl_range old = gl_span_range(span);
    struct gl_range new = {old.start, old.start + gl_align_up(size, GL_CHUNK)};
    struct gl_chunk_run added = {.start = old.end, .zeroed = true};
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (span->parking)
        added.start = 0;
    else if (new.end > old.end)
        added = gl_chunks_take_at(&heap->chunks, old.end, (new.end - old.end) / GL_CHUNK);
    if (added.start) {
        span->chunks = (uint32_t)((new.end - new.start) / GL_CHUNK);
        span->slot_size = size;
        if (new.end > old.end)
            gl_descriptor_publish(heap, (struct gl_range){old.end, new.end}, span);
        else if (new.end < old.end)
            give_chunks(heap, span, (struct gl_range){new.end, old.end}, false);
        account(shard, gl_excess(size, old_size), gl_excess(old_size, size));
    }
    gl_unlock(&shard->lock);
    if (added.start && size > old_size && size <= heap->clear_limit) {
        uintptr_t end = gl_min(old.start + size, added.zeroed ? old.end : UINTPTR_MAX);
        memset((void *)(old.start + old_size), 0, end - old.start - old_size);
    }
    return added.start != 0;
}

/* ---- Notes and flags ---- */

bool gl_heap_add_sample(struct gl_heap *heap, struct gl_slot slot, struct gl_sample sample)
{
    struct gl_span *span = slot.span;
    struct gl_shard *shard = &heap->shards[span->shard];
    if (heap->keeps_samples && __atomic_load_n(&span->samples, __ATOMIC_ACQUIRE)) {
        span->samples[slot.index] = sample;
        span->states[slot.index] |= GL_SLOT_SAMPLED;
        return true;
    }
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (!span->samples)
        span->samples = gl_own_alloc(gl_heap_slot_count(heap, span) * sizeof sample);
    bool added = span->samples != NULL;
    if (added) {
        span->samples[slot.index] = sample;
        if (!(atomic_fetch_or(&span->states[slot.index], GL_SLOT_SAMPLED) & GL_SLOT_SAMPLED) &&
            !heap->keeps_samples)
            span->sampled++;
    }
    gl_unlock(&shard->lock);
    return added;
}

void gl_heap_drop_sample(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    if (heap->keeps_samples)
        return;
    gl_lock(&shard->lock, GL_RANK_SHARD);
    /* The span that is being filled would need the table again at once. */
    if (--span->sampled == 0 && heap->phase == GL_HEAP_IDLE && span->class != GL_CLASS_LARGE &&
        *ring_of(shard, span->class, span->lane) != span) {
        gl_own_free(span->samples, gl_heap_slot_count(heap, span) * sizeof *span->samples);
        span->samples = NULL;
    }
    gl_unlock(&shard->lock);
}

struct gl_span *gl_heap_next_span(const struct gl_heap *heap, struct gl_range *rest)
{
    struct gl_range range = gl_range_clip(*rest, gl_chunks_range(&heap->chunks));
    for (uintptr_t at = range.start; at < range.end; at = (at | (GL_CHUNK - 1)) + 1) {
        struct gl_span *span = gl_entry_span(gl_chunks_entry(&heap->chunks, at));
        if (!span)
            continue;
        if (GL_UNLIKELY(gl_peek(&span->parking))) {
            uintptr_t awake = gl_chunks_seek(&heap->chunks, GL_CHUNKS_DORMANT,
                                             (struct gl_range){at, range.end}, false);
            if (awake > at) {
                at = awake - 1;
                continue;
            }
        }
        /* By the table, not by the span's length: that may be changing. */
        do
            at = (at | (GL_CHUNK - 1)) + 1;
        while (at < range.end && gl_entry_span(gl_chunks_entry(&heap->chunks, at)) == span);
        rest->start = at;
        return span;
    }
    return NULL;
}

void gl_heap_flag(struct gl_heap *heap, struct gl_range range, uint8_t flag)
{
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &range));)
        span->flags |= flag;
}

/* ---- Phases ---- */

void gl_heap_lock_all(struct gl_heap *heap)
{
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    for (unsigned i = 0; i < GL_SHARDS; i++)
        gl_lock(&heap->shards[i].lock, GL_RANK_SHARD);
    gl_lock(&heap->chunks.lock, GL_RANK_CHUNKS);
}

void gl_heap_unlock_all(struct gl_heap *heap)
{
    gl_unlock(&heap->chunks.lock);
    for (unsigned i = 0; i < GL_SHARDS; i++)
        gl_unlock(&heap->shards[i].lock);
    gl_unlock(&heap->parked_lock);
}

void gl_heap_set_phase(struct gl_heap *heap, enum gl_heap_phase phase)
{
    struct gl_span *retired[GL_SHARDS] = {0};
    gl_heap_lock_all(heap);
    heap->phase = phase;
    for (unsigned i = 0; i < GL_SHARDS && phase == GL_HEAP_IDLE; i++) {
        retired[i] = heap->shards[i].retired;
        heap->shards[i].retired = NULL;
    }
    gl_heap_unlock_all(heap);
    for (unsigned i = 0; i < GL_SHARDS; i++) {
        for (struct gl_span *span = retired[i], *next; span; span = next) {
            next = span->next;
            gl_descriptor_free(heap, span);
        }
    }
}

void gl_heap_after_fork(struct gl_heap *heap)
{
    gl_heap_set_phase(heap, GL_HEAP_IDLE);
    gl_huge_stop_is_over(&heap->chunks.huge);
}

void gl_heap_advance_epoch(struct gl_heap *heap)
{
    unsigned epoch = ((heap->birth_state & GL_SLOT_EPOCH) + 1U) % GL_EPOCH_OLD;
    heap->birth_state = (uint8_t)(GL_SLOT_ALLOCATED | epoch);
}
