/* slow_paths.h - the allocator's slow paths: refills, large, sampled and parked blocks, and bad
 * frees.
 *
 * Locking  They take the heap's locks with stops deferred. Only the outermost call on a thread may
 *          then wait for the collector.
 * Signals  The program's handlers are postponed while stops are deferred, except for faults.
 * Fork     preload/process/fork.h holds every lock across it. */
#ifndef GL_SLOW_PATHS_H
#define GL_SLOW_PATHS_H

#include "preload/host/host.h"
#include "scan/report/format.h"

/* `alignment` is a power of two. Returns NULL and sets errno when memory runs out. */
void *gl_allocate_slowly(size_t request, size_t alignment, enum gl_allocator called);
void gl_free_slowly(void *block);

/* Resizes in place if it can. Sets *usable to the old usable size, unless `block` is refused. */
enum gl_resizing { GL_RESIZE_DONE, GL_RESIZE_MOVE, GL_RESIZE_REFUSED };
enum gl_resizing gl_resize_slowly(void *block, size_t request, size_t *usable);

/* The usable size of a block that gl_find_live does not find, or 0 if it is none. */
size_t gl_measure_slowly(void *block);

GL_INLINE bool gl_find_live(void *block, struct gl_slot *slot)
{
    return gl_heap_find(&gl_heap, (uintptr_t)block, slot) &&
           gl_slot_range(*slot).start == (uintptr_t)block && gl_state_is_live(gl_slot_state(*slot));
}

/* For calloc (`required`), and because old contents would keep garbage alive. */
GL_INLINE void gl_erase(struct gl_cached slot, size_t slot_size, bool required)
{
    if (!gl_cached_is_zeroed(slot) && (required || slot_size <= gl_heap.clear_limit))
        memset(slot.block, 0, slot_size);
}

#endif
