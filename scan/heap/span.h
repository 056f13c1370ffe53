/* span.h - runs of equal slots, and what is known about each slot. Blocks hold no metadata.
 *
 * Invariants (argued in docs/architecture.md)
 *   span.publish  A descriptor is complete before the chunk table points to it.
 *   span.stable   During a cycle no descriptor is reused, and heap memory is never unmapped, so a
 *                 stale lookup is harmless. New blocks get new descriptors, with clear marks.
 *   span.state    Whoever owns a slot writes its state with a plain store. The sweeper changes
 *                 only allocated states, by compare-and-swap.
 *   span.held     A gl_slot does not keep its block. Whoever works on one keeps the block's address
 *                 visible until done, or defers stops from before the lookup. */
#ifndef GL_SPAN_H
#define GL_SPAN_H

#include "scan/heap/bytes.h"
#include "scan/heap/classes.h"
#include "scan/heap/sample.h"

/* The state byte of a slot. */
enum {
    /* Not allocated: what the slot last held, and whether a thread's cache has it. */
    GL_SLOT_ZEROED = 0,
    GL_SLOT_FREED = 1,
    GL_SLOT_RECLAIMED = 2,
    GL_SLOT_CACHED = 4,
    GL_SLOT_ABSENT = 0x7c, /* pads the table */

    /* In a withdrawn span (parked.h). Both look cached, so that nothing takes or scans them. */
    GL_SLOT_WITHDRAWN = 0x0c, /* holds no block; with GL_SLOT_FREED if the program freed it there */
    GL_SLOT_PARKED = 0x17,    /* a condemned block's state, without GL_SLOT_ALLOCATED */

    /* Allocated: the birth epoch, and flags that send `free` down its slow path. */
    GL_SLOT_ALLOCATED = 0x80,
    GL_SLOT_SAMPLED = 0x40,     /* has a gl_sample */
    GL_SLOT_QUARANTINED = 0x20, /* freed, and waits to become unreachable */
    GL_SLOT_CONDEMNED = 0x10,   /* was found unreachable, and is kept all the same */
    GL_SLOT_SUSPECT = 0x08,     /* was used since; or, while still condemned, only reached */
    GL_SLOT_EPOCH = 0x07,
    GL_EPOCH_OLD = 7, /* has lived through a verdict */
};

/* The mark byte of a slot. Forgotten is unmarked, after having been marked in an earlier cycle.
 * An analysis in a clone of the process may use other values. */
enum { GL_UNMARKED = 0, GL_MARKED = 1, GL_VERIFIED = 2, GL_FORGOTTEN = 4 };

/* Span flags. The first two keep the mprotect barrier off the span, until it is retired. */
enum {
    GL_SPAN_PROTECTED = 1, /* the program changed the protection of some page */
    GL_SPAN_STACK = 2,     /* holds a stack, which the kernel writes to at any time */
    GL_SPAN_REMAPPED = 4,  /* changed in a way that only new pages undo */
};

/* Bits of a span's `parking`. */
enum {
    GL_SPAN_WITHDRAWN = 1, /* gives out no slots; its pages may be in the store */
    GL_SPAN_WANTED = 2,    /* withdrawn, and is to be recalled */
    GL_SPAN_NEEDED = 4,    /* wanted, for a call of the program's that needs anonymous pages */
    GL_SPAN_STUB = 8,      /* withdrawn, and poses as a large block in place of its descriptor */
};

struct gl_span {
    uintptr_t base;
    _Atomic size_t slot_size;        /* changes only when a large block is resized in place */
    struct gl_span *next, *previous; /* guard: the shard's lock, as for what follows */
    struct gl_sample *samples;
    uint32_t *checksums; /* of condemned blocks; only the sweeper uses them */
    uint32_t chunks;
    int16_t taken;   /* slots allocated or cached */
    uint16_t cursor; /* no slot below it is free */
    uint16_t sampled;
    uint8_t class, shard;
    bool listed; /* in a ring; if large, among the spares */
    _Atomic uint8_t flags;
    uint8_t lane; /* 0, or the call sites that it is set aside for */
    bool reused;  /* large, and was a spare before it got its block */
    bool trimmed; /* no slot has come back since its free pages were released */

    /* Guard: the heap's `parked_lock`. */
    _Atomic uint8_t parking;
    uint8_t advised_in; /* the heap's birth_state when the program last remapped or advised it */
    uint8_t stub_class; /* the class that a stub stands for */
    uint16_t parked;    /* slots in GL_SLOT_PARKED */
    struct gl_digest *digest;

    /* For the policies in scan/park. */
    struct gl_store_file *file;
    uint32_t idle_since;
    _Atomic uint32_t spared_until;
    _Atomic uint8_t times_spared;
    uint16_t held_in; /* the last pause that found it in use */
    uint16_t fingerprint_slot,
        fingerprint; /* for gl_sweep_forecast; the first is 0, or an index + 1 */

    _Alignas(8) _Atomic uint8_t states[]; /* followed by the marks */
};

struct gl_slot {
    struct gl_span *span;
    size_t index;
};

/* An entry of the chunk table: a span, the chunk's place in it, the class and the shard, in one
 * load. They lie where `free` needs only a mask to use them. */
typedef uint64_t gl_chunk_entry;
enum {
    GL_ENTRY_SHARD = 0x3f,
    GL_ENTRY_CLASS_SHIFT = 6,
    GL_ENTRY_CLASS = 0xff << GL_ENTRY_CLASS_SHIFT,
    GL_ENTRY_PLACE = (GL_MOST_SMALL_CHUNKS - 1) << GL_CHUNK_SHIFT,
    GL_ENTRY_SPAN_SHIFT = 19, /* the collector's own addresses have 45 bits */
};

/* The low 16 bits of an entry. */
GL_INLINE uint16_t gl_entry_home(unsigned class, unsigned shard)
{
    return (uint16_t)(class << GL_ENTRY_CLASS_SHIFT | shard);
}

GL_INLINE unsigned gl_entry_shard(gl_chunk_entry entry)
{
    return entry & GL_ENTRY_SHARD;
}

GL_INLINE unsigned gl_entry_class(gl_chunk_entry entry)
{
    return (unsigned)(entry & GL_ENTRY_CLASS) >> GL_ENTRY_CLASS_SHIFT;
}

GL_INLINE struct gl_span *gl_entry_span(gl_chunk_entry entry)
{
    return (struct gl_span *)(entry >> GL_ENTRY_SPAN_SHIFT);
}

/* For small classes: how far `address` lies from the span's base. */
GL_INLINE size_t gl_entry_offset(gl_chunk_entry entry, uintptr_t address)
{
    return (entry & GL_ENTRY_PLACE) | (address & (GL_CHUNK - 1));
}

/* Keeps the address in a register or on the stack up to this point (span.held). */
GL_INLINE void gl_keep_reachable(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

GL_INLINE uint8_t gl_slot_state(struct gl_slot slot)
{
    return gl_load_relaxed(&slot.span->states[slot.index]);
}

GL_INLINE bool gl_state_is_plain(uint8_t state)
{
    return (state & ~GL_SLOT_EPOCH) == GL_SLOT_ALLOCATED;
}

/* Allocated as the program sees it. */
GL_INLINE bool gl_state_is_live(uint8_t state)
{
    return (state & (GL_SLOT_ALLOCATED | GL_SLOT_QUARANTINED)) == GL_SLOT_ALLOCATED;
}

GL_INLINE bool gl_state_is_condemned(uint8_t state)
{
    return gl_state_is_live(state) && state & GL_SLOT_CONDEMNED;
}

GL_INLINE bool gl_state_is_parked(uint8_t state)
{
    return (state & (GL_SLOT_ALLOCATED | GL_SLOT_PARKED)) == GL_SLOT_PARKED;
}

/* The slots, of eight, whose blocks were seen in use after a verdict. */
GL_INLINE uint64_t gl_states_in_use(uint64_t states)
{
    const uint8_t in_use = GL_SLOT_ALLOCATED | GL_SLOT_SUSPECT;
    return gl_bytes_equal(states & gl_bytes_of(in_use | GL_SLOT_QUARANTINED | GL_SLOT_CONDEMNED),
                          in_use);
}

GL_INLINE struct gl_range gl_slot_range(struct gl_slot slot)
{
    size_t size = gl_load_relaxed(&slot.span->slot_size);
    uintptr_t start = slot.span->base + slot.index * size;
    return (struct gl_range){start, start + size};
}

GL_INLINE size_t gl_slot_usable_size(struct gl_slot slot)
{
    return gl_load_relaxed(&slot.span->slot_size) - 1;
}

/* NULL unless the slot is GL_SLOT_SAMPLED. */
GL_INLINE struct gl_sample *gl_slot_sample(struct gl_slot slot)
{
    uint8_t sampled = GL_SLOT_ALLOCATED | GL_SLOT_SAMPLED;
    return (gl_slot_state(slot) & sampled) == sampled ? &slot.span->samples[slot.index] : NULL;
}

GL_INLINE struct gl_sample gl_sample_for(struct gl_slot slot, size_t request)
{
    return (struct gl_sample){.slack = (gl_slot_usable_size(slot) - request) & 0x1ffff};
}

GL_INLINE size_t gl_sample_request(struct gl_slot slot, struct gl_sample sample)
{
    return gl_sample_request_in(gl_load_relaxed(&slot.span->slot_size), sample);
}

GL_INLINE struct gl_range gl_span_range(const struct gl_span *span)
{
    return (struct gl_range){span->base, span->base + ((size_t)span->chunks << GL_CHUNK_SHIFT)};
}

#endif
