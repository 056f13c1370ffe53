/* words.h - what counts as a pointer, and finding the candidates in a range of memory.
 *
 * Every heap address has a tag (area.h) as its sixth byte, so a byte compare finds the candidates
 * at all offsets at once. A candidate is an aligned word, whatever its top 16 bits; a plain pointer
 * at any offset; or an aligned word that glibc scrambled for a jmp_buf. */
#ifndef GL_WORDS_H
#define GL_WORDS_H

#include "scan/heap/heap.h"
#include "scan/os/cpu.h"

#include <string.h>

enum { GL_TAG_BYTE = GL_TAG_SHIFT / 8, GL_REACH_BACK = 8 };
#define GL_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define GL_TAG_MASK (~UINT64_C(0) << GL_TAG_SHIFT)
#define GL_TAG_VALUE ((uint64_t)GL_HEAP_TAG << GL_TAG_SHIFT)

/* For a word whose top 16 bits have to be clear. */
GL_INLINE bool gl_is_heap_address(uint64_t word)
{
    return gl_is_heap_tag(word >> GL_TAG_SHIFT);
}

/* The set of the bytes that are tags (bytes.h). */
GL_INLINE uint64_t gl_tags_in(uint64_t word)
{
    uint64_t low = word & gl_bytes_of(0x7f);
    uint64_t from_first = low + gl_bytes_of(0x80 - GL_HEAP_TAG);
    uint64_t past_last =
        low + gl_bytes_of((uint8_t)(0x7f - GL_HEAP_TAG - gl_load_relaxed(&gl_further_tags)));
    return gl_bytes_with(from_first & ~past_last & ~word, 0x80);
}

/* The first tag from `at` up to `end`, or NULL. */
const char *gl_find_tag(const char *at, const char *end);

/* `at` is where the candidate lies, and `address` what it points to. */
typedef void gl_word_visitor(void *context, uintptr_t at, uintptr_t address);

/* The program may be writing meanwhile: the barrier answers for what changes. */
#define GL_READS_ANY_MEMORY __attribute__((no_sanitize("address", "undefined")))

GL_READS_ANY_MEMORY GL_INLINE uint64_t gl_load_word(uintptr_t at)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;
    return *(const volatile loose_word *)at;
}

/* For a tag byte at `tag_at`: visits the word round it, if that lies in `range` and qualifies. */
GL_READS_ANY_MEMORY GL_INLINE void gl_words_at_tag(struct gl_range range, uintptr_t tag_at,
                                                   gl_word_visitor *visit, void *context)
{
    uintptr_t at = tag_at - GL_TAG_BYTE;
    if (GL_LIKELY(at % 8 == 0)) {
        visit(context, at, gl_load_word(at) & GL_ADDRESS_MASK);
    } else if (at >= range.start && at + 8 <= range.end) {
        uint64_t word = gl_load_word(at);
        if (word <= GL_ADDRESS_MASK)
            visit(context, at, word);
    }
}

/* Visits the candidates whose tag lies in `part` of `range`. All four bounds are multiples of 8. */
GL_READS_ANY_MEMORY GL_INLINE void gl_words_portable(struct gl_range range, struct gl_range part,
                                                     gl_word_visitor *visit, void *context)
{
    uintptr_t guard = gl_cpu_pointer_guard();
    for (uintptr_t at = part.start; at < part.end; at += 8) {
        uint64_t word = gl_load_word(at), tags = gl_tags_in(word);
        for (; tags; tags &= tags - 1)
            gl_words_at_tag(range, at + (unsigned)__builtin_ctzl(tags) / 8, visit, context);
        if (GL_UNLIKELY(gl_is_heap_address(gl_cpu_unscramble(word, guard))))
            visit(context, at, gl_cpu_unscramble(word, guard));
    }
}

/* Appends the aligned candidates in `range` at `found`, top bits and all, and returns their end.
 * The rarer ones are visited instead. */
GL_READS_ANY_MEMORY GL_INLINE uint64_t *gl_words_gather_portable(struct gl_range range,
                                                                 uint64_t *found,
                                                                 gl_word_visitor *visit,
                                                                 void *context)
{
    uintptr_t guard = gl_cpu_pointer_guard();
    for (uintptr_t at = range.start; at < range.end; at += 8) {
        uint64_t word = *found = gl_load_word(at), tags = gl_tags_in(word);
        found += tags >> GL_TAG_SHIFT & 1;
        if (GL_UNLIKELY(tags & ~(UINT64_C(1) << GL_TAG_SHIFT) ||
                        gl_is_heap_address(gl_cpu_unscramble(word, guard))))
            gl_words_portable(range, (struct gl_range){at, at + 8}, visit, context);
    }
    return found;
}

/* Visits the candidates in `range`, whose bounds are multiples of 8, as fast as this CPU can. */
void gl_words_each(struct gl_range range, gl_word_visitor *visit, void *context);

/* The same without scrambled words, for a thread that may have no pointer guard to read. */
void gl_words_plain(struct gl_range range, gl_word_visitor *visit, void *context);

/* Finds the slots, allocated or not, that `address` keeps: the one that it points into, and one
 * that starts at most GL_REACH_BACK bytes later. Returns how many. */
GL_INLINE unsigned gl_words_resolve(const struct gl_heap *heap, uintptr_t address,
                                    struct gl_slot slots[2])
{
    unsigned count = gl_heap_find(heap, address, &slots[0]) ? 1 : 0;
    if (count && address + GL_REACH_BACK < gl_slot_range(slots[0]).end)
        return count;
    return gl_heap_find(heap, address + GL_REACH_BACK, &slots[count]) ? count + 1 : count;
}

#endif
