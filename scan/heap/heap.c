#include "scan/heap/heap.h"

#include "scan/heap/shard.h"
#include "scan/os/own.h"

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
    for (unsigned i = 0; i < gl_load_relaxed(&heap->shards_used); i++)
        bytes += gl_load_relaxed(&heap->shards[i].taken_bytes);
    return bytes > SIZE_MAX / 2 ? 0 : bytes; /* a slot may be given back to a withdrawn span */
}

size_t gl_heap_handed_bytes(const struct gl_heap *heap)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < gl_load_relaxed(&heap->shards_used); i++)
        bytes += gl_load_relaxed(&heap->shards[i].handed_bytes);
    return bytes;
}

size_t gl_heap_footprint(const struct gl_heap *heap)
{
    return (gl_load_relaxed(&heap->chunks.taken_count) +
            gl_load_relaxed(&heap->chunks.resident_free_count))
           << GL_CHUNK_SHIFT;
}

unsigned gl_heap_slack_percent(const struct gl_heap *heap)
{
    size_t chunks = gl_load_relaxed(&heap->chunks.taken_count) + gl_chunks_spare(&heap->chunks);
    size_t occupied = chunks << GL_CHUNK_SHIFT;
    return (unsigned)(gl_excess(occupied, gl_heap_used_bytes(heap)) * 100 / occupied);
}

/* ---- Samples ---- */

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
        *gl_shard_ring(shard, span->class, span->lane) != span) {
        gl_own_free(span->samples, gl_heap_slot_count(heap, span) * sizeof *span->samples);
        span->samples = NULL;
    }
    gl_unlock(&shard->lock);
}

/* ---- Walking the spans ---- */

struct gl_span *gl_heap_next_span(const struct gl_heap *heap, struct gl_range *rest)
{
    struct gl_range range = gl_range_clip(*rest, gl_chunks_range(&heap->chunks));
    for (uintptr_t at = range.start; at < range.end; at = (at | (GL_CHUNK - 1)) + 1) {
        struct gl_span *span = gl_entry_span(gl_chunks_entry(&heap->chunks, at));
        if (!span)
            continue;
        if (GL_UNLIKELY(gl_load_relaxed(&span->parking))) {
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
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &range));) {
        span->flags |= flag;
        if (flag == (GL_SPAN_PROTECTED | GL_SPAN_REMAPPED))
            heap->any_replaced = true;
    }
}

/* ---- Phases ---- */

void gl_heap_lock_all(struct gl_heap *heap)
{
    gl_lock(&heap->caches_lock, GL_RANK_PARKED);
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
    gl_unlock(&heap->caches_lock);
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
