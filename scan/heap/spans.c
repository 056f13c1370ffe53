/* spans.c - the life of a span and its descriptor: created, published, retired and freed. */
#include "scan/heap/shard.h"
#include "scan/heap/verify_exemptions.h"
#include "scan/os/own.h"

#include <string.h>

static size_t descriptor_bytes(const struct gl_heap *heap, unsigned class)
{
    return sizeof(struct gl_span) + 2 * (size_t)heap->classes[class].table_bytes;
}

void gl_descriptor_publish(struct gl_heap *heap, struct gl_range range, const struct gl_span *span)
{
    GL_CHECK("span.publish", !span || (span->slot_size && range.start >= span->base &&
                                       range.end <= gl_span_range(span).end));
    _Atomic gl_chunk_entry *entry =
        gl_chunks_table(&heap->chunks) + (range.start - heap->chunks.space.base) / GL_CHUNK;
    gl_chunk_entry value =
        span ? (uintptr_t)span << GL_ENTRY_SPAN_SHIFT | gl_entry_home(span->class, span->shard) : 0;
    gl_chunk_entry step = span && span->class != GL_CLASS_LARGE ? GL_CHUNK : 0;
    for (size_t i = 0; i < (range.end - range.start) / GL_CHUNK; i++, value += step)
        atomic_store_explicit(&entry[i], value, memory_order_release); /* span.publish */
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

struct gl_span *gl_span_create(struct gl_heap *heap, unsigned shard, unsigned class,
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
    gl_store_relaxed(&span->slot_size, slot_size);
    span->chunks = (uint32_t)chunks;
    span->shard = (uint8_t)shard;
    if (!run.zeroed)
        memset((void *)span->states, GL_SLOT_FREED, layout->slots);
    return span;
}

void gl_descriptor_free(const struct gl_heap *heap, struct gl_span *span)
{
    GL_CHECK("span.stable", gl_entry_span(gl_chunks_entry(&heap->chunks, span->base)) != span);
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

void gl_span_give_chunks(struct gl_heap *heap, struct gl_span *span, struct gl_range range,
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

void gl_shard_discard(struct gl_heap *heap, struct gl_span *span)
{
    GL_CHECK_LOCKED(&heap->shards[span->shard].lock);
    span->next = heap->shards[span->shard].retired;
    heap->shards[span->shard].retired = span;
}

void gl_span_retire(struct gl_heap *heap, struct gl_span *span)
{
    GL_CHECK_LOCKED(&heap->shards[span->shard].lock);
    GL_CHECK("parked.late", !span->parking);
    bool reclaimed =
        memchr((void *)span->states, GL_SLOT_RECLAIMED, gl_heap_slot_count(heap, span));
    gl_span_give_chunks(heap, span, gl_span_range(span), reclaimed);
    if (heap->phase == GL_HEAP_IDLE)
        gl_descriptor_free(heap, span);
    else
        gl_shard_discard(heap, span);
}
