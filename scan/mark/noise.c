#include "scan/mark/noise.h"

enum {
    NEIGHBOURS = 16,
    FEWEST_FORGIVEN = 4, /* random neighbours, where a mistake only parks a block */
    NAN_EXPONENT = 0x7ff0,
};
#define REACH ((size_t)NEIGHBOURS / 2 * 8)

static bool is_tagged_heap_address(const struct gl_heap *heap, uint64_t word)
{
    return word > GL_ADDRESS_MASK &&
           gl_range_has(gl_chunks_range(&heap->chunks), word & GL_ADDRESS_MASK);
}

bool gl_word_may_be_noise(const struct gl_heap *heap, uint64_t word)
{
    uintptr_t address = word & GL_ADDRESS_MASK;
    if (!is_tagged_heap_address(heap, word) || (word >> 48 & NAN_EXPONENT) == NAN_EXPONENT ||
        address % GL_CHUNK >= GL_CHUNK - GL_REACH_BACK) /* it may keep the next span */
        return false;
    gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, address);
    struct gl_span *span = gl_entry_span(entry);
    return !entry ||
           (gl_entry_class(entry) == GL_CLASS_LARGE && address - span->base >= GL_SMALL_LIMIT &&
            gl_load_relaxed(gl_heap_marks(heap, span)) != GL_MARKED);
}

/* Pointers, counts and padding have equal top bytes, and fillings repeat. */
static bool looks_random(uint64_t word, uint64_t previous)
{
    return (uint16_t)((word >> 48) + 1) > 1 && word != previous;
}

/* At the edge of a page the window is not centred, and says nothing of one side. */
static bool is_surrounded(const struct gl_heap *heap, uintptr_t at, struct gl_range window)
{
    struct gl_slot slot;
    if (window.start != at - REACH)
        return false;
    if (!gl_heap_find(heap, at, &slot))
        return true;
    struct gl_range block = gl_slot_range(slot);
    return window.start >= block.start && window.end <= block.end;
}

/* The window keeps to one page: the barrier then answers for all of it, and no guard is touched. */
GL_READS_ANY_MEMORY bool gl_is_amid_noise(const struct gl_heap *heap, uintptr_t at)
{
    const size_t bytes = 2 * REACH + 8;
    uintptr_t page = gl_align_down(at, GL_PAGE);
    struct gl_range window =
        gl_range_at(gl_min(gl_max(at - REACH, page), page + GL_PAGE - bytes), bytes);
    size_t random = 0, high_bytes = 0;
    for (uint64_t next = window.start, previous = 0; next < window.end; next += 8) {
        if (next == at)
            continue;
        uint64_t word = gl_load_word(next);
        if (is_tagged_heap_address(heap, word))
            return false;
        if (looks_random(word, previous)) {
            random++;
            high_bytes += gl_bytes_count(gl_bytes_with(word, 0x80));
        }
        previous = word;
    }
    /* A double has three such bytes on average, and ASCII none. */
    if (2 * high_bytes < 3 * random)
        return false;
    return heap->forgiving ? random >= FEWEST_FORGIVEN
                           : random == NEIGHBOURS && is_surrounded(heap, at, window);
}
