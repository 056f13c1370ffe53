/* sample.h - what the allocation profiler keeps with a sampled block. The heap only stores it. */
#ifndef GL_SAMPLE_H
#define GL_SAMPLE_H

#include "scan/os/sys.h"

enum {
    GL_STACK_ID_BITS = 20,
    GL_BIRTH_BITS = 21,
};

struct gl_sample {
    uint64_t stack : GL_STACK_ID_BITS;
    uint64_t birth : GL_BIRTH_BITS; /* the allocation clock, which wraps */
    uint64_t slack : 17;            /* the slot's size, less the request and 1 */
    uint64_t rarity : 4;            /* the block stands for 1 << rarity allocations */
    uint64_t counted : 1;           /* in the allocation profile */
    uint64_t watched : 1;           /* an ignored block or a link map, whose end matters */
};

_Static_assert(sizeof(struct gl_sample) == sizeof(uint64_t), "it has no padding");

GL_INLINE size_t gl_sample_request_in(size_t slot_size, struct gl_sample sample)
{
    return slot_size - 1 - sample.slack;
}

#endif
