/* sample_detail.h - what the sampler packs into a block's gl_note. */
#ifndef GL_SAMPLE_DETAIL_H
#define GL_SAMPLE_DETAIL_H

#include "scan/heap/span.h"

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

union gl_note_bits {
    struct gl_note note;
    struct gl_sample sample;
};

_Static_assert(sizeof(struct gl_sample) == sizeof(struct gl_note), "a sample fills a note");

GL_INLINE struct gl_sample gl_sample_of(struct gl_note note)
{
    return (union gl_note_bits){.note = note}.sample;
}

GL_INLINE struct gl_note gl_note_of(struct gl_sample sample)
{
    return (union gl_note_bits){.sample = sample}.note;
}

GL_INLINE struct gl_sample gl_sample_for(struct gl_slot slot, size_t request)
{
    return (struct gl_sample){.slack = (gl_slot_usable_size(slot) - request) & 0x1ffff};
}

GL_INLINE size_t gl_sample_request_in(size_t slot_size, struct gl_sample sample)
{
    return slot_size - 1 - sample.slack;
}

GL_INLINE size_t gl_sample_request(struct gl_slot slot, struct gl_sample sample)
{
    return gl_sample_request_in(gl_peek(&slot.span->slot_size), sample);
}

#endif
