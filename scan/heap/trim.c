/* trim.c - returning to the kernel what no block uses: empty spans, and free pages inside spans. */
#include "scan/heap/shard.h"

enum { CHUNKS_PER_STEP = 1024 };
#define WALK_ENDED SIZE_MAX

static bool is_free(const struct gl_span *span, size_t index)
{
    return !(gl_load_relaxed(&span->states[index]) & (GL_SLOT_ALLOCATED | GL_SLOT_CACHED));
}

/* Under the lock, without which nobody takes a free slot. */
static size_t release_free_pages(const struct gl_heap *heap, struct gl_span *span)
{
    GL_CHECK_LOCKED(&heap->shards[span->shard].lock);
    size_t slots = gl_heap_slot_count(heap, span), size = span->slot_size, bytes = 0;
    for (size_t first = 0, end; first < slots; first = end + 1) {
        for (end = first; end < slots && is_free(span, end);)
            end++;
        struct gl_range pages = {gl_align_up(span->base + first * size, GL_PAGE),
                                 end == slots ? gl_span_range(span).end
                                              : gl_align_down(span->base + end * size, GL_PAGE)};
        if (pages.start < pages.end && gl_drop_pages(pages))
            bytes += pages.end - pages.start;
    }
    span->trimmed = true;
    return bytes;
}

/* Descriptors stay mapped, so this may look at one that has been freed. */
static bool may_have_free_pages(gl_chunk_entry entry)
{
    return entry && gl_entry_class(entry) != GL_CLASS_LARGE && !(entry & GL_ENTRY_PLACE) &&
           __atomic_load_n(&gl_entry_span(entry)->listed, __ATOMIC_RELAXED);
}

static void trim_span(struct gl_heap *heap, struct gl_trim *trim, uintptr_t base,
                      gl_chunk_entry entry)
{
    struct gl_shard *shard = &heap->shards[gl_entry_shard(entry)];
    struct gl_span *span = gl_entry_span(entry);
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (gl_chunks_entry(&heap->chunks, base) == entry && span->listed && !span->parking) {
        bool sparse = (size_t)span->taken <= gl_heap_slot_count(heap, span) / 4;
        if (span->taken == 0 && heap->phase == GL_HEAP_IDLE) {
            gl_shard_remove(shard, span);
            gl_span_retire(heap, span);
        } else if (!span->trimmed && !span->flags && (sparse || trim->every_span)) {
            trim->released_bytes += release_free_pages(heap, span);
        }
    }
    gl_unlock(&shard->lock);
}

static void walk_on(struct gl_heap *heap, struct gl_trim *trim)
{
    struct gl_range range = gl_chunks_range(&heap->chunks);
    for (size_t i = 0; i < CHUNKS_PER_STEP; i++) {
        uintptr_t at = range.start + trim->next_chunk++ * GL_CHUNK;
        if (at >= range.end) {
            gl_heap_drop_spare_spans(heap);
            gl_chunks_disown(&heap->chunks, 0);
            trim->next_chunk = WALK_ENDED;
            trim->pieces_left = heap->chunks.unwanted_count;
            return;
        }
        gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, at);
        if (may_have_free_pages(entry)) {
            trim_span(heap, trim, at, entry);
            return;
        }
    }
}

bool gl_heap_trim_step(struct gl_heap *heap, struct gl_trim *trim)
{
    if (trim->next_chunk != WALK_ENDED) {
        walk_on(heap, trim);
        return true;
    }
    if (!trim->pieces_left || !heap->chunks.unwanted_count)
        return false;
    trim->pieces_left--;
    trim->released_bytes += gl_chunks_shed(&heap->chunks);
    return true;
}

size_t gl_heap_trim(struct gl_heap *heap)
{
    struct gl_trim trim = {0};
    while (gl_heap_trim_step(heap, &trim))
        continue;
    return trim.released_bytes;
}

void gl_heap_drop_spare_spans(struct gl_heap *heap)
{
    for (struct gl_shard *shard = heap->shards; shard < heap->shards + heap->shards_used; shard++) {
        gl_lock(&shard->lock, GL_RANK_SHARD);
        gl_shard_drop_spares(heap, shard);
        for (unsigned class = 1; class < GL_CLASS_LARGE && heap->phase == GL_HEAP_IDLE; class ++) {
            struct gl_span *span = shard->partial[class];
            if (span && span->taken == 0) {
                gl_shard_remove(shard, span);
                gl_span_retire(heap, span);
            }
        }
        gl_unlock(&shard->lock);
    }
}
