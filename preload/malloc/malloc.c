/* malloc.c - the allocator's entry points and their fast paths.
 *
 * A fast path pops a slot from the thread's cache, or pushes one, without a lock or a safepoint
 * (cache.stamp, span.held). Before start-up the cache is empty and has no room, so the first call
 * goes to slow_paths.c, as does everything unusual. */
#include "preload/linker/glibc.h"
#include "preload/malloc/slow_paths.h"
#include "preload/process/program_threads.h"
#include "scan/threads/threads.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* For a larger block, or on a CPU without AVX2. */
GL_NOINLINE static void *allocate_otherwise(size_t request, enum gl_allocator called)
{
    struct gl_bin *bin = gl_bin_of(gl_local_cache, gl_class_of(request));
    struct gl_cached slot;
    if (GL_UNLIKELY(!gl_bin_pop(bin, &slot)))
        return gl_allocate_slowly(request, GL_MIN_ALIGNMENT, called);
    gl_erase(slot, bin->slot_size, called == GL_BY_CALLOC);
    return gl_cached_hand_out(&gl_heap, slot);
}

GL_INLINE void *allocate(size_t request, enum gl_allocator called)
{
    void *block = gl_cache_try_alloc(&gl_heap, gl_local_cache, request);
    return GL_LIKELY(block) ? block : allocate_otherwise(request, called);
}

GL_INLINE void release(void *block)
{
    if (GL_UNLIKELY(!gl_cache_try_free(&gl_heap, gl_local_cache, block)) && block)
        gl_free_slowly(block);
}

static void *fail(int error)
{
    errno = error;
    return NULL;
}

GL_EXPORT void *malloc(size_t size)
{
    return allocate(size, GL_BY_MALLOC);
}

GL_EXPORT void free(void *block)
{
    release(block);
}

/* From C23. Without these two, an allocator that the program links would be handed our blocks. */
GL_EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

GL_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    free(block);
}

GL_EXPORT void *calloc(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? fail(ENOMEM)
                                                       : allocate(bytes, GL_BY_CALLOC);
}

GL_INLINE void *reallocate(void *block, size_t size)
{
    if (!block)
        return allocate(size, GL_BY_REALLOC_OF_NULL);
    if (!size) {
        release(block);
        return NULL;
    }
    struct gl_slot slot;
    size_t usable;
    if (gl_find_live(block, &slot) && slot.span->class != GL_CLASS_LARGE &&
        gl_state_is_plain(gl_slot_state(slot))) {
        usable = gl_slot_usable_size(slot);
        if (size <= usable && size >= usable / 2)
            return block;
    } else {
        size_t found;
        enum gl_resizing outcome = gl_resize_slowly(block, size, &found);
        if (outcome != GL_RESIZE_MOVE)
            return outcome == GL_RESIZE_DONE ? block : fail(EINVAL);
        usable = found;
    }
    void *moved = allocate(size, GL_BY_REALLOC);
    if (GL_UNLIKELY(!moved))
        return size <= usable ? block : NULL;
    memcpy(moved, block, gl_min(size, usable + 1));
    release(block);
    return moved;
}

GL_EXPORT void *realloc(void *block, size_t size)
{
    return reallocate(block, size);
}

GL_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? fail(ENOMEM) : realloc(block, bytes);
}

/* As in glibc, an alignment that is no power of two is rounded up to one. */
static void *allocate_aligned(size_t alignment, size_t size)
{
    if (alignment <= GL_MIN_ALIGNMENT)
        return allocate(size, GL_BY_MEMALIGN);
    if (alignment > SIZE_MAX / 2 + 1)
        return fail(EINVAL);
    return gl_allocate_slowly(size, (size_t)2 << (63 - __builtin_clzl(alignment - 1)),
                              GL_BY_MEMALIGN);
}

GL_EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size);
}

GL_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    if (GL_UNLIKELY(!alignment || alignment & (alignment - 1)) && gl_glibc_since(38))
        return fail(EINVAL);
    return allocate_aligned(alignment, size);
}

GL_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate_aligned(alignment, size);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

GL_EXPORT void *valloc(size_t size)
{
    return allocate_aligned(GL_PAGE, size);
}

GL_EXPORT void *pvalloc(size_t size)
{
    return size > SIZE_MAX - GL_PAGE ? fail(ENOMEM)
                                     : allocate_aligned(GL_PAGE, gl_align_up(size, GL_PAGE));
}

/* The smallest slot counts its padding byte too: programs rely on two words, which glibc gives. */
GL_EXPORT size_t malloc_usable_size(void *block)
{
    struct gl_slot slot;
    if (!block)
        return 0;
    size_t usable =
        gl_find_live(block, &slot) ? gl_slot_usable_size(slot) : gl_measure_slowly(block);
    gl_keep_reachable(block);
    return usable ? gl_max(usable, GL_MIN_ALIGNMENT) : 0;
}

/* The names under which a program's own malloc reaches glibc's. */
GL_ALIAS(__libc_malloc, malloc);
GL_ALIAS(__libc_free, free);
GL_ALIAS(cfree, free);
GL_ALIAS(__libc_calloc, calloc);
GL_ALIAS(__libc_realloc, realloc);
GL_ALIAS(__libc_memalign, memalign);
GL_ALIAS(__libc_valloc, valloc);
GL_ALIAS(__libc_pvalloc, pvalloc);
