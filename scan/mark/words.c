#include "scan/mark/words_avx2.h"
#include "scan/os/features_x86_64.h"

const uint32_t gl_words_packing[16][8] = {{0},
                                          {0, 1},
                                          {2, 3},
                                          {0, 1, 2, 3},
                                          {4, 5},
                                          {0, 1, 4, 5},
                                          {2, 3, 4, 5},
                                          {0, 1, 2, 3, 4, 5},
                                          {6, 7},
                                          {0, 1, 6, 7},
                                          {2, 3, 6, 7},
                                          {0, 1, 2, 3, 6, 7},
                                          {4, 5, 6, 7},
                                          {0, 1, 4, 5, 6, 7},
                                          {2, 3, 4, 5, 6, 7},
                                          {0, 1, 2, 3, 4, 5, 6, 7}};

GL_READS_ANY_MEMORY void gl_words_in_vector(struct gl_range range, uintptr_t at,
                                            gl_word_visitor *visit, void *context)
{
    gl_words_portable(range, (struct gl_range){at, gl_min(at + 32, range.end)}, visit, context);
}

bool gl_words_suit_avx2(void)
{
    return !gl_load_relaxed(&gl_further_tags) && gl_cpu_has_avx2();
}

GL_AVX2 GL_READS_ANY_MEMORY static void each_avx2(struct gl_range range, gl_word_visitor *visit,
                                                  void *context)
{
    gl_words_avx2(range, visit, context);
}

GL_READS_ANY_MEMORY void gl_words_each(struct gl_range range, gl_word_visitor *visit, void *context)
{
    if (gl_words_suit_avx2())
        each_avx2(range, visit, context);
    else
        gl_words_portable(range, range, visit, context);
}

const char *gl_find_tag(const char *at, const char *end)
{
    if (GL_LIKELY(!gl_load_relaxed(&gl_further_tags)))
        return memchr(at, GL_HEAP_TAG, (size_t)(end - at));
    while (at < end && !gl_is_heap_tag((uint8_t)*at))
        at++;
    return at < end ? at : NULL;
}

void gl_words_plain(struct gl_range range, gl_word_visitor *visit, void *context)
{
    for (const char *at = (const char *)range.start;
         (at = gl_find_tag(at, (const char *)range.end)); at++)
        gl_words_at_tag(range, (uintptr_t)at, visit, context);
}
