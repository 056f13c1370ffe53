/* words_avx2.h - the loops of words.h, 32 bytes at a time. */
#ifndef GL_WORDS_AVX2_H
#define GL_WORDS_AVX2_H

#include "scan/mark/words.h"

#include <immintrin.h>

#define GL_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
/* Of a mask with a bit for each byte: where aligned words have their tags. */
#define GL_ALIGNED_TAGS (0x01010101U << GL_TAG_BYTE)

/* Whether this CPU has these loops, and the heap the single tag that they look for. */
bool gl_words_suit_avx2(void);

/* For each set of four words, the halves that bring its members to the front. */
extern const uint32_t gl_words_packing[16][8];

/* Visits the candidates whose tag lies in the 32 bytes at `at`. */
void gl_words_in_vector(struct gl_range range, uintptr_t at, gl_word_visitor *visit, void *context);

/* Reading past the end could touch a guard page. */
GL_AVX2 GL_READS_ANY_MEMORY GL_INLINE __m256i gl_vector_load(uintptr_t at, size_t left)
{
    if (GL_LIKELY(left >= 32))
        return _mm256_loadu_si256((const __m256i *)at);
    return _mm256_maskload_epi64(
        (const long long *)at,
        _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)left), _mm256_setr_epi64x(0, 8, 16, 24)));
}

/* Returns the aligned tags. Sets *unusual if there may be an unaligned or a scrambled candidate. */
GL_AVX2 GL_INLINE unsigned gl_vector_tags(__m256i bytes, bool *unusual)
{
    const uint64_t scrambled_mask = gl_cpu_scramble(GL_TAG_MASK, 0);
    const uint64_t scrambled_tag = gl_cpu_scramble(GL_TAG_VALUE, gl_cpu_pointer_guard());
    __m256i scrambled =
        _mm256_cmpeq_epi64(_mm256_and_si256(bytes, _mm256_set1_epi64x((long long)scrambled_mask)),
                           _mm256_set1_epi64x((long long)(scrambled_tag & scrambled_mask)));
    unsigned tags =
        (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(GL_HEAP_TAG)));
    unsigned filled =
        ~(unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()));
    /* The tag of an unaligned pointer is followed by two zeros. */
    *unusual = (tags & ~GL_ALIGNED_TAGS & ~(filled >> 1 | filled >> 2)) |
               (unsigned)_mm256_movemask_epi8(scrambled);
    return tags & GL_ALIGNED_TAGS;
}

GL_AVX2 GL_READS_ANY_MEMORY GL_INLINE void gl_words_avx2(struct gl_range range,
                                                         gl_word_visitor *visit, void *context)
{
    for (uintptr_t at = range.start; at < range.end; at += 32) {
        bool unusual;
        unsigned tags = gl_vector_tags(gl_vector_load(at, range.end - at), &unusual);
        if (GL_UNLIKELY(unusual))
            gl_words_in_vector(range, at, visit, context);
        for (; tags && !unusual; tags &= tags - 1)
            gl_words_at_tag(range, at + (unsigned)__builtin_ctz(tags), visit, context);
    }
}

/* Returns the first 128 bytes from `at` on that may hold a candidate, or the shorter rest. */
GL_AVX2 GL_READS_ANY_MEMORY GL_INLINE uintptr_t gl_skip_barren(uintptr_t at, uintptr_t end)
{
    const uint64_t mask = gl_cpu_scramble(GL_TAG_MASK, 0);
    const uint64_t tag = gl_cpu_scramble(GL_TAG_VALUE, gl_cpu_pointer_guard());
    for (; end - at >= 128; at += 128) {
        __m256i hits = _mm256_setzero_si256();
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            __m256i bytes = _mm256_loadu_si256((const __m256i *)at + i);
            hits |= _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(GL_HEAP_TAG)) |
                    _mm256_cmpeq_epi64(bytes & _mm256_set1_epi64x((long long)mask),
                                       _mm256_set1_epi64x((long long)(tag & mask)));
        }
        if (_mm256_movemask_epi8(hits))
            break;
    }
    return at;
}

/* May write three words beyond the end that it returns. Text and zeroes at the start of a range
 * are only glanced at. */
GL_AVX2 GL_READS_ANY_MEMORY GL_INLINE uint64_t *
gl_words_gather_avx2(struct gl_range range, uint64_t *found, gl_word_visitor *visit, void *context)
{
    uintptr_t at = range.start;
    if (range.end - at >= 512)
        at = gl_skip_barren(at, range.end);
    for (; at < range.end; at += 32) {
        bool unusual;
        __m256i bytes = gl_vector_load(at, range.end - at);
        unsigned words = _pext_u32(gl_vector_tags(bytes, &unusual), GL_ALIGNED_TAGS);
        __m256i order = _mm256_loadu_si256((const __m256i *)gl_words_packing[words]);
        _mm256_storeu_si256((__m256i *)found, _mm256_permutevar8x32_epi32(bytes, order));
        found += __builtin_popcount(words);
        if (GL_UNLIKELY(unusual))
            gl_words_in_vector(range, at, visit, context);
    }
    return found;
}

#endif
