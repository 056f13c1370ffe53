/* hash.h - mixing words into hashes. Async-signal-safe. */
#ifndef GL_HASH_H
#define GL_HASH_H

#include "scan/os/sys.h"

/* Fibonacci hashing: the product with 2^64 over the golden ratio. Use its high bits. */
GL_INLINE uint64_t gl_hash_mix(uint64_t word)
{
    return word * UINT64_C(0x9e3779b97f4a7c15);
}

/* All of its bits are usable. */
static inline uint64_t gl_hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = gl_hash_mix(first);
    mixed = gl_hash_mix((mixed ^ mixed >> 32) + second);
    return mixed ^ mixed >> 32;
}

#endif
