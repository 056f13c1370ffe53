/* classes.h - size classes: steps of 16 bytes up to 256, then eight to each doubling.
 *
 * A slot is at least one byte longer than its block, so that the address one past the block's end
 * still lies inside it. */
#ifndef GL_CLASSES_H
#define GL_CLASSES_H

#include "scan/os/sys.h"

enum {
    GL_CHUNK_SHIFT = 16,
    GL_MOST_SMALL_CHUNKS = 8, /* in a span of a small class */
    GL_CLASS_NONE = 0,
    GL_CLASS_LARGE = 89, /* one block to a span */
    GL_CLASS_COUNT = 90,
    GL_RECIPROCAL_SHIFT = 40,
};
#define GL_CHUNK ((size_t)1 << GL_CHUNK_SHIFT)
#define GL_TINY_LIMIT ((size_t)256)
#define GL_SMALL_LIMIT (128 * GL_KIB) /* requests from this size on are large */
#define GL_MIN_ALIGNMENT ((size_t)16)

struct gl_class {
    /* offset * reciprocal >> GL_RECIPROCAL_SHIFT is the slot's index, and the bits shifted out are
     * less than `reciprocal` exactly at the slot's start. */
    uint64_t reciprocal;
    uint32_t size;
    uint16_t slots;
    uint16_t table_bytes; /* of a span's states, and of its marks: more than `slots` */
};

GL_INLINE unsigned gl_class_of_tiny(size_t request)
{
    return (unsigned)(request >> 4) + 1;
}

/* From GL_TINY_LIMIT up to 1 KiB. */
GL_INLINE unsigned gl_class_of_medium(size_t request)
{
    return (unsigned)gl_min(9 + request / 32, 17 + request / 64);
}

GL_INLINE unsigned gl_class_of(size_t request)
{
    if (request < GL_TINY_LIMIT)
        return gl_class_of_tiny(request);
    if (request >= GL_SMALL_LIMIT)
        return GL_CLASS_LARGE;
    unsigned shift = 60 - (unsigned)__builtin_clzl(request);
    return 17 + (shift - 5) * 8 + (unsigned)(request >> shift & 7);
}

void gl_classes_init(struct gl_class classes[GL_CLASS_COUNT]);

/* The smallest class whose slots hold `request` and all lie at multiples of `alignment`. */
unsigned gl_class_of_aligned(const struct gl_class *classes, size_t request, size_t alignment);

#endif
