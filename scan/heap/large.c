/* large.c - blocks that have a span to themselves. */
#include "scan/heap/parked.h"
#include "scan/heap/shard.h"

#include <string.h>

#define LARGEST_REQUEST (GL_AREA_MAX / 2)
/* A spare saves the locks that all shards share, but no other size can use its memory. So only a
 * shard that frees large blocks by the thousand keeps many. */
#define MOST_SPARE_BYTES (8 * GL_MIB)
#define ALLOWANCE_PER_FREE GL_KIB

static struct gl_span *remove_spare(struct gl_shard *shard, size_t index)
{
    GL_CHECK_LOCKED(&shard->lock);
    struct gl_span *span = shard->spares[index];
    for (shard->spare_count--; index < shard->spare_count; index++)
        shard->spares[index] = shard->spares[index + 1];
    shard->spare_bytes -= span->chunks * GL_CHUNK;
    span->listed = false;
    return span;
}

void gl_shard_drop_spares(struct gl_heap *heap, struct gl_shard *shard)
{
    while (shard->spare_count)
        gl_span_retire(heap, remove_spare(shard, shard->spare_count - 1));
    shard->spare_allowance /= 2;
}

static struct gl_span *take_spare(struct gl_shard *shard, size_t size, size_t alignment)
{
    size_t chunks = gl_align_up(size, GL_CHUNK) / GL_CHUNK;
    for (size_t i = shard->spare_count; i-- > 0;) {
        struct gl_span *span = shard->spares[i];
        if (span->chunks == chunks && !(span->base & (alignment - 1)) && !span->flags) {
            gl_store_relaxed(&span->slot_size, size);
            span->reused = true;
            return remove_spare(shard, i);
        }
    }
    return NULL;
}

static bool keep_spare(struct gl_heap *heap, struct gl_shard *shard, struct gl_span *span)
{
    size_t bytes = span->chunks * GL_CHUNK;
    shard->spare_allowance = gl_min(shard->spare_allowance + ALLOWANCE_PER_FREE, MOST_SPARE_BYTES);
    if (bytes > shard->spare_allowance / 2 || span->flags)
        return false;
    while (shard->spare_count == GL_LARGE_SPARES ||
           shard->spare_bytes + bytes > shard->spare_allowance)
        gl_span_retire(heap, remove_spare(shard, 0));
    shard->spares[shard->spare_count++] = span;
    shard->spare_bytes += bytes;
    span->listed = true;
    gl_shard_account(shard, 0, span->slot_size);
    return true;
}

struct gl_cached gl_heap_take_large(struct gl_heap *heap, unsigned shard_index, size_t request,
                                    size_t alignment)
{
    if (request > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return (struct gl_cached){0};
    struct gl_shard *shard = &heap->shards[shard_index];
    size_t size = gl_align_up(request + 1, GL_PAGE);
    gl_lock(&shard->lock, GL_RANK_SHARD);
    struct gl_span *spare = take_spare(shard, size, alignment);
    struct gl_span *span =
        spare ? spare
              : gl_span_create(heap, shard_index, GL_CLASS_LARGE, size, alignment, GL_RUN_BLOCK);
    if (span) {
        gl_store_relaxed(span->states, gl_load_relaxed(span->states) | GL_SLOT_CACHED);
        if (!spare)
            gl_descriptor_publish(heap, gl_span_range(span), span);
        gl_shard_account(shard, size, 0);
    }
    gl_unlock(&shard->lock);
    return span ? (struct gl_cached){(void *)span->base, span->states} : (struct gl_cached){0};
}

static void free_large(struct gl_heap *heap, struct gl_span *span, bool may_keep)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&shard->lock, GL_RANK_SHARD);
    if (span->parking) { /* its pages have to be recalled first */
        span->states[0] = GL_SLOT_WITHDRAWN | GL_SLOT_FREED;
        gl_parked_want(heap, span);
    } else if (!may_keep || !keep_spare(heap, shard, span)) {
        gl_shard_take_back(heap, span, 1);
    }
    gl_unlock(&shard->lock);
}

void gl_heap_free_large(struct gl_heap *heap, struct gl_span *span)
{
    free_large(heap, span, true);
}

void gl_heap_give_large(struct gl_heap *heap, struct gl_span *span)
{
    free_large(heap, span, false);
    gl_chunks_shed_all(&heap->chunks);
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
            gl_span_give_chunks(heap, span, (struct gl_range){new.end, old.end}, false);
        gl_shard_account(shard, gl_excess(size, old_size), gl_excess(old_size, size));
    }
    gl_unlock(&shard->lock);
    if (added.start && size > old_size && size <= heap->clear_limit) {
        uintptr_t end = gl_min(old.start + size, added.zeroed ? old.end : UINTPTR_MAX);
        memset((void *)(old.start + old_size), 0, end - old.start - old_size);
    }
    return added.start != 0;
}
