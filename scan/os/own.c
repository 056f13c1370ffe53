#include "scan/os/own.h"

#include <string.h>
#include <sys/mman.h>

/* Sizes step by 64 bytes up to 512, then by quarters of a power of two. */
enum { GRAIN = 64, LINEAR_CLASSES = 8, CLASSES = 136 };
#define PAGED_SIZE (32 * GL_KIB)
#define GROWTH GL_MIB

struct free_piece {
    struct free_piece *next;
};

static struct {
    struct gl_lock lock;
    struct gl_area area;
    struct gl_range unused;
    struct free_piece *free[CLASSES];
} own;

static unsigned class_of(size_t *size)
{
    size_t last = gl_max(*size, 1) - 1;
    if (last < (size_t)GRAIN * LINEAR_CLASSES) {
        *size = (last | (GRAIN - 1)) + 1;
        return (unsigned)(last / GRAIN);
    }
    unsigned shift = 61 - (unsigned)__builtin_clzl(last);
    *size = ((last >> shift) + 1) << shift;
    return LINEAR_CLASSES + (shift - 7) * 4 + (unsigned)(last >> shift & 3);
}

static void *carve(size_t size)
{
    GL_CHECK_LOCKED(&own.lock);
    size_t alignment = size >= PAGED_SIZE ? GL_PAGE : GRAIN;
    if (gl_align_up(own.unused.start, alignment) + size > own.unused.end) {
        if (!own.area.base)
            own.area.base = gl_area_random_base(GL_OWN_TAG);
        size_t bytes = gl_align_up(size, GROWTH);
        uintptr_t start = gl_area_extend(&own.area, bytes, GL_AREA_MAX);
        if (!start)
            return NULL;
        if (start != own.unused.end)
            own.unused.start = start;
        own.unused.end = start + bytes;
    }
    uintptr_t start = gl_align_up(own.unused.start, alignment);
    own.unused.start = start + size;
    return (void *)start;
}

void *gl_own_alloc(size_t size)
{
    if (size > GL_AREA_MAX)
        return NULL;
    unsigned class = class_of(&size);
    gl_lock(&own.lock, GL_RANK_OWN);
    struct free_piece *reused = own.free[class];
    if (reused)
        own.free[class] = reused->next;
    void *memory = reused ? reused : carve(size);
    gl_unlock(&own.lock);
    if (reused)
        memset(reused, 0, size >= PAGED_SIZE ? sizeof *reused : size);
    return memory;
}

void gl_own_free(void *memory, size_t size)
{
    if (!memory)
        return;
    unsigned class = class_of(&size);
    /* The kernel refuses to drop locked pages. */
    if (size >= PAGED_SIZE && gl_sys(SYS_madvise, memory, size, MADV_DONTNEED) < 0)
        memset(memory, 0, size);
    struct free_piece *piece = memory;
    gl_lock(&own.lock, GL_RANK_OWN);
    piece->next = own.free[class];
    own.free[class] = piece;
    gl_unlock(&own.lock);
}

void *gl_vector_push(struct gl_vector *vector, size_t item_size)
{
    if (vector->count == vector->capacity) {
        size_t capacity = gl_max(2 * vector->capacity, 16);
        void *items = gl_own_alloc(capacity * item_size);
        if (!items)
            return NULL;
        if (vector->items)
            memcpy(items, vector->items, vector->count * item_size);
        gl_own_free(vector->items, vector->capacity * item_size);
        vector->items = items;
        vector->capacity = capacity;
    }
    return (char *)vector->items + vector->count++ * item_size;
}

void gl_vector_free(struct gl_vector *vector, size_t item_size)
{
    gl_own_free(vector->items, vector->capacity * item_size);
    *vector = (struct gl_vector){0};
}

const struct gl_area *gl_own_area(void)
{
    return &own.area;
}

void gl_own_lock(void)
{
    gl_lock(&own.lock, GL_RANK_OWN);
}

void gl_own_unlock(void)
{
    gl_unlock(&own.lock);
}
