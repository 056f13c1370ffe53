/* words_avx2.h - gl_words_portable, 32 bytes at a time. */
#ifndef GL_WORDS_AVX2_H
#define GL_WORDS_AVX2_H

#include "scan/mark/words.h"

#include <immintrin.h>

#define GL_AVX2 __attribute__((target("avx2,bmi,bmi2")))

bool gl_cpu_has_avx2(void);

GL_AVX2 GL_READS_ANY_MEMORY GL_INLINE void gl_words_avx2(struct gl_range range,
                                                         gl_word_visitor *visit, void *context)
{
    const __m256i tag = _mm256_set1_epi8(GL_HEAP_TAG);
    const uint64_t scrambled_mask = gl_cpu_scramble(GL_TAG_MASK, 0);
    const uint64_t scrambled_tag = gl_cpu_scramble(GL_TAG_VALUE, gl_cpu_pointer_guard());
    const __m256i mask = _mm256_set1_epi64x((long long)scrambled_mask);
    const __m256i scrambled = _mm256_set1_epi64x((long long)(scrambled_tag & scrambled_mask));
    for (uintptr_t at = range.start; at < range.end; at += 32) {
        /* Reading past the end could touch a guard page. */
        size_t left = range.end - at;
        __m256i bytes;
        if (GL_LIKELY(left >= 32))
            bytes = _mm256_loadu_si256((const __m256i *)at);
        else
            bytes = _mm256_maskload_epi64((const long long *)at,
                                          _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)left),
                                                             _mm256_setr_epi64x(0, 8, 16, 24)));
        if (GL_UNLIKELY(_mm256_movemask_epi8(
                _mm256_cmpeq_epi64(_mm256_and_si256(bytes, mask), scrambled)))) {
            gl_words_portable(range, (struct gl_range){at, gl_min(at + 32, range.end)}, visit,
                              context);
            continue;
        }
        unsigned tags = (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, tag));
        for (; tags; tags &= tags - 1)
            gl_words_at_tag(range, at + (unsigned)__builtin_ctz(tags), visit, context);
    }
}

#endif
