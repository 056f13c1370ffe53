/* shard.h - what heap.c shares with the files beside it that withdraw spans. */
#ifndef GL_SHARD_H
#define GL_SHARD_H

#include "scan/heap/heap.h"

/* A zeroed descriptor of the class, with its table of states padded. NULL without memory. */
struct gl_span *gl_descriptor_create(const struct gl_heap *heap, unsigned class);
void gl_descriptor_free(const struct gl_heap *heap, struct gl_span *span);

/* Points the chunk table at `span`, or at nothing. */
void gl_descriptor_publish(struct gl_heap *heap, struct gl_range range, const struct gl_span *span);

/* The rest need the lock of the span's shard. */

/* Frees an unpublished descriptor at the end of this cycle, or of the next (span.stable). */
void gl_shard_discard(struct gl_heap *heap, struct gl_span *span);

void gl_shard_delist(struct gl_shard *shard, struct gl_span *span);

/* Accounts for `count` slots that have become free, and retires the span if it is empty. */
void gl_shard_take_back(struct gl_heap *heap, struct gl_span *span, size_t count);

#endif
