/* shard.h - what the files of scan/heap share: descriptors, and a shard's lists of spans. */
#ifndef GL_SHARD_H
#define GL_SHARD_H

#include "scan/heap/heap.h"

/* A zeroed descriptor of the class, with its table of states padded. NULL without memory. */
struct gl_span *gl_descriptor_create(const struct gl_heap *heap, unsigned class);
void gl_descriptor_free(const struct gl_heap *heap, struct gl_span *span);

/* Points the chunk table at `span`, or at nothing. */
void gl_descriptor_publish(struct gl_heap *heap, struct gl_range range, const struct gl_span *span);

/* The rest need the lock of the span's shard. */

/* Takes chunks for a span, which is not published yet. NULL without memory. */
struct gl_span *gl_span_create(struct gl_heap *heap, unsigned shard, unsigned class,
                               size_t slot_size, size_t alignment, enum gl_run_use use);

/* Gives back the chunks of `range`; or all of them, and then the descriptor. */
void gl_span_give_chunks(struct gl_heap *heap, struct gl_span *span, struct gl_range range,
                         bool reclaimed);
void gl_span_retire(struct gl_heap *heap, struct gl_span *span);

/* Frees an unpublished descriptor at the end of this cycle, or of the next (span.stable). */
void gl_shard_discard(struct gl_heap *heap, struct gl_span *span);

/* The first of the spans that may have a free slot. */
GL_INLINE struct gl_span **gl_shard_ring(struct gl_shard *shard, unsigned class, unsigned lane)
{
    return lane ? &shard->lanes[class][lane] : &shard->partial[class];
}

/* Takes a span off that ring. */
void gl_shard_remove(struct gl_shard *shard, struct gl_span *span);

GL_INLINE void gl_shard_account(struct gl_shard *shard, size_t taken_bytes, size_t given_bytes)
{
    GL_CHECK_LOCKED(&shard->lock);
    gl_store_relaxed(&shard->taken_bytes,
                     gl_load_relaxed(&shard->taken_bytes) + taken_bytes - given_bytes);
    gl_store_relaxed(&shard->handed_bytes, gl_load_relaxed(&shard->handed_bytes) + taken_bytes);
}

/* Retires the shard's spare large spans. */
void gl_shard_drop_spares(struct gl_heap *heap, struct gl_shard *shard);

/* Accounts for `count` slots that have become free, and retires the span if it is empty. */
void gl_shard_take_back(struct gl_heap *heap, struct gl_span *span, size_t count);

#endif
