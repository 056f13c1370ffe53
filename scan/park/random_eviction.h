/* random_eviction.h - for a test build that condemns and evicts live spans at random, to show that
 * parking does not rely on verdicts. In the product these are constants. */
#ifndef GL_RANDOM_EVICTION_H
#define GL_RANDOM_EVICTION_H

#include "scan/heap/span.h"
#include "scan/options/options.h"
#include "scan/os/hash.h"

#ifdef GL_TEST_RASH_VERDICTS
enum { GL_RASH = true }; /* it never learns from a use, either */
#else
enum { GL_RASH = false };
#endif

GL_INLINE bool gl_rashly_condemns(enum gl_mode mode, const struct gl_span *span)
{
    /* The same verdict for a few cycles in a row, so that some spans get to be dormant. */
    return GL_RASH && mode == GL_MODE_PARK && gl_hash_mix(span->base + (gl_now_ns() >> 26)) >> 63;
}

#endif
