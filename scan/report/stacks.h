/* stacks.h - every distinct allocation stack, stored once, in bounded memory.
 *
 * Locking  Stacks are only added. The caller serialises gl_stacks_add; the rest takes no lock. */
#ifndef GL_STACKS_H
#define GL_STACKS_H

#include "scan/heap/span.h"
#include "scan/report/format.h"

enum {
    GL_STACK_DEPTH = 48,
    GL_SHORT_STACK_DEPTH = 8, /* what is kept of new stacks once the table is crowded */
    GL_STACKS_PER_PAGE = 1024,
    GL_STACK_PAGES = (1 << GL_STACK_ID_BITS) / GL_STACKS_PER_PAGE,
};

struct gl_stack {
    const uintptr_t *frames; /* return addresses, innermost first */
    uint32_t generation;     /* as in format.h */
    uint16_t depth;
    uint16_t flags; /* as in format.h */
};

struct gl_stack_entry {
    struct gl_stack stack;
    uint32_t next, hash;
};

#define GL_STACKS_MAGIC UINT64_C(0xd1736b63617473e7)

struct gl_stacks {
    uint64_t magic; /* by which the reader of a core finds the table */
    size_t byte_limit, bytes;
    _Atomic uint32_t count; /* ids run from 1 to this */
    _Atomic uint32_t *buckets;
    struct gl_stack_entry **pages;
    struct gl_range spare; /* room for frames */
};

/* `stacks` must be zeroed. Fails without memory. */
bool gl_stacks_init(struct gl_stacks *stacks, size_t byte_limit);

/* Both return an id, or GL_NO_STACK. When the table is crowded, a new stack is known by its
 * innermost frames alone; when it is full, not at all. */
uint32_t gl_stacks_find(const struct gl_stacks *stacks, struct gl_stack stack);
uint32_t gl_stacks_add(struct gl_stacks *stacks, struct gl_stack stack);

struct gl_stack gl_stacks_get(const struct gl_stacks *stacks, uint32_t id);
bool gl_stacks_crowded(const struct gl_stacks *stacks);

#endif
