/* noise.h - telling random data from tagged pointers, where it matters.
 *
 * A candidate may have anything in its top 16 bits. So each GiB of random bytes or doubles points
 * into every 2 MiB of the heap, and would keep nearly every large block. Such a word is passed over
 * if it points deep into one, and the words round it look random too. */
#ifndef GL_NOISE_H
#define GL_NOISE_H

#include "scan/mark/words.h"

/* Whether the word is tagged, though not as a NaN box, and points far into an unmarked large block
 * or to a free chunk. */
bool gl_word_may_be_noise(const struct gl_heap *heap, uint64_t word);

/* Reads the page of the aligned word at `at`. Unless `heap->forgiving`, the eight words on
 * either side must be random, on that page and, in the heap, in the same block: a header before
 * random data is none. */
bool gl_is_amid_noise(const struct gl_heap *heap, uintptr_t at);

#endif
