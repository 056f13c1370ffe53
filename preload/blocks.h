/* blocks.h - the allocator's slow paths: refills, large blocks, flagged blocks and bad frees. */
#ifndef GL_BLOCKS_H
#define GL_BLOCKS_H

#include "preload/host.h"

/* `alignment` is a power of two. Returns NULL and sets errno when memory runs out. */
void *gl_allocate_slowly(size_t request, size_t alignment, bool zeroed);
void gl_free_slowly(void *block);

/* Returns false if the block has to move. */
bool gl_resize_slowly(struct gl_slot slot, size_t request);

/* Tells why `block` is no live block, which `function` was given. */
void gl_refuse(void *block, const char *function);

GL_INLINE bool gl_find_live(void *block, struct gl_slot *slot)
{
    return gl_heap_find(&gl_heap, (uintptr_t)block, slot) &&
           gl_slot_range(*slot).start == (uintptr_t)block && gl_state_is_live(gl_slot_state(*slot));
}

/* Old contents would keep garbage alive. */
GL_INLINE void gl_erase(struct gl_cached slot, size_t slot_size, bool required)
{
    if (!gl_cached_is_zeroed(slot) && (required || slot_size <= gl_heap.clear_limit))
        memset(slot.block, 0, slot_size);
}

#endif
