/* graph.h - a marked heap that stands still, seen as blocks and the pointers between them.
 *
 * Nothing here keeps state or takes a lock. */
#ifndef GL_GRAPH_H
#define GL_GRAPH_H

#include "scan/heap/span.h"
#include "scan/mark/words.h"

/* Start from gl_blocks(heap), and call gl_blocks_next until it fails. */
struct gl_blocks {
    const struct gl_heap *heap;
    struct gl_range rest;
    struct gl_slot slot;
    size_t slot_count;
};

GL_INLINE struct gl_blocks gl_blocks(const struct gl_heap *heap)
{
    return (struct gl_blocks){.heap = heap, .rest = GL_EVERYWHERE};
}

/* Moves to the next block that the program has not freed. */
GL_INLINE bool gl_blocks_next(struct gl_blocks *blocks)
{
    do {
        if (++blocks->slot.index >= blocks->slot_count) {
            blocks->slot = (struct gl_slot){gl_heap_next_span(blocks->heap, &blocks->rest), 0};
            if (!blocks->slot.span)
                return false;
            blocks->slot_count = gl_heap_slot_count(blocks->heap, blocks->slot.span);
        }
    } while (!gl_state_is_live(gl_slot_state(blocks->slot)));
    return true;
}

GL_INLINE uint8_t gl_graph_mark(const struct gl_heap *heap, struct gl_slot slot)
{
    return gl_load_relaxed(&gl_heap_marks(heap, slot.span)[slot.index]);
}

GL_INLINE void gl_graph_set_mark(const struct gl_heap *heap, struct gl_slot slot, uint8_t mark)
{
    gl_store_relaxed(&gl_heap_marks(heap, slot.span)[slot.index], mark);
}

/* `address` is that of a block. */
GL_INLINE struct gl_slot gl_graph_slot(const struct gl_heap *heap, uintptr_t address)
{
    struct gl_slot slot;
    if (!gl_heap_find(heap, address, &slot))
        __builtin_unreachable();
    return slot;
}

GL_INLINE uint32_t gl_graph_stack(struct gl_slot slot)
{
    const struct gl_sample *sample = gl_slot_sample(slot);
    return sample ? (uint32_t)sample->stack : 0;
}

/* The requested size where that is known, else the slot's. */
GL_INLINE size_t gl_graph_size(struct gl_slot slot)
{
    const struct gl_sample *sample = gl_slot_sample(slot);
    return sample ? gl_sample_request(slot, *sample) : gl_load_relaxed(&slot.span->slot_size);
}

#endif
