#include "scan/heap/verify_exemptions.h"

#include "scan/os/own.h"

#define DOUBTFUL_BYTES (GL_AREA_MAX / GL_CHUNK / 8)

void gl_heap_keep_doubts(struct gl_heap *heap)
{
    heap->doubtful = gl_own_alloc(DOUBTFUL_BYTES);
}

void gl_heap_forget_doubts(const struct gl_heap *heap)
{
    if (heap->doubtful)
        gl_zero_pages(gl_range_at((uintptr_t)heap->doubtful, DOUBTFUL_BYTES));
}

void gl_heap_doubt(const struct gl_heap *heap, uintptr_t address)
{
    size_t chunk = (address - heap->chunks.space.base) / GL_CHUNK;
    if (chunk / 8 < DOUBTFUL_BYTES)
        heap->doubtful[chunk / 8] |= (uint8_t)(1U << chunk % 8);
}

bool gl_heap_is_doubtful(const struct gl_heap *heap, uintptr_t address)
{
    size_t chunk = (address - heap->chunks.space.base) / GL_CHUNK;
    return chunk / 8 >= DOUBTFUL_BYTES || heap->doubtful[chunk / 8] >> chunk % 8 & 1;
}
