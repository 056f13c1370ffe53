/* bytes.h - eight states or marks at a time. A set of bytes is a word with 1 in each member. */
#ifndef GL_BYTES_H
#define GL_BYTES_H

#include "scan/os/lock.h"

typedef uint64_t __attribute__((may_alias)) gl_bytes;

GL_INLINE uint64_t gl_bytes_of(uint8_t value)
{
    return UINT64_MAX / 0xff * value;
}

GL_INLINE uint64_t gl_bytes_equal(uint64_t word, uint8_t value)
{
    uint64_t other = word ^ gl_bytes_of(value), low = gl_bytes_of(0x7f);
    return ~(((other & low) + low) | other | low) >> 7;
}

/* The bytes that have `flag`, a single bit. */
GL_INLINE uint64_t gl_bytes_with(uint64_t word, uint8_t flag)
{
    return (word & gl_bytes_of(flag)) / flag;
}

GL_INLINE size_t gl_bytes_count(uint64_t set)
{
    return set * gl_bytes_of(1) >> 56;
}

/* Runs with `byte` as the place of each member. */
#define GL_FOR_MEMBERS(set)               \
    for (uint64_t rest = (set), byte = 0; \
         rest && (byte = (uint64_t)__builtin_ctzl(rest) / 8, true); rest &= rest - 1)

GL_INLINE uint64_t gl_bytes_load(const _Atomic uint8_t *at)
{
    return __atomic_load_n((const gl_bytes *)at, __ATOMIC_ACQUIRE);
}

GL_INLINE void gl_bytes_store(_Atomic uint8_t *at, uint64_t word)
{
    __atomic_store_n((gl_bytes *)at, word, __ATOMIC_RELAXED);
}

GL_INLINE bool gl_bytes_replace(_Atomic uint8_t *at, uint64_t expected, uint64_t word)
{
    return __atomic_compare_exchange_n((gl_bytes *)at, &expected, word, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

#endif
