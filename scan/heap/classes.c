#include "scan/heap/classes.h"

enum { SLACK_SHARE = 16 };

static uint32_t slot_size(unsigned class)
{
    return class <= 16 ? 16 * class : (9 + (class - 17) % 8) << (5 + (class - 17) / 8);
}

void gl_classes_init(struct gl_class classes[GL_CLASS_COUNT])
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++) {
        uint32_t size = slot_size(class), bytes = GL_CHUNK;
        while (bytes < GL_MOST_SMALL_CHUNKS * GL_CHUNK && bytes % size > bytes / SLACK_SHARE)
            bytes += (uint32_t)GL_CHUNK;
        classes[class] = (struct gl_class){
            .reciprocal = ((UINT64_C(1) << GL_RECIPROCAL_SHIFT) + size - 1) / size,
            .size = size,
            .slots = (uint16_t)(bytes / size),
            .table_bytes = (uint16_t)gl_align_up(bytes / size + 1, 8),
        };
    }
    classes[GL_CLASS_LARGE] = (struct gl_class){.slots = 1, .table_bytes = 8};
}

unsigned gl_class_of_aligned(const struct gl_class *classes, size_t request, size_t alignment)
{
    if (alignment > GL_CHUNK)
        return GL_CLASS_LARGE;
    unsigned class = gl_class_of(request);
    while (class < GL_CLASS_LARGE && classes[class].size % alignment != 0)
        class ++;
    return class;
}
