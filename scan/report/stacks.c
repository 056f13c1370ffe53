#include "scan/report/stacks.h"

#include "scan/os/hash.h"
#include "scan/os/own.h"

#include <string.h>

enum { BUCKET_BITS = 16, ID_LIMIT = (1 << GL_STACK_ID_BITS) - 1 };
#define SLAB_BYTES (64 * GL_KIB)

bool gl_stacks_init(struct gl_stacks *stacks, size_t byte_limit)
{
    stacks->byte_limit = byte_limit;
    stacks->buckets = gl_own_alloc(sizeof *stacks->buckets << BUCKET_BITS);
    stacks->pages = gl_own_alloc(GL_STACK_PAGES * sizeof(struct gl_stack_entry *));
    stacks->magic = stacks->buckets && stacks->pages ? GL_STACKS_MAGIC : 0;
    return stacks->magic != 0;
}

static struct gl_stack_entry *entry_of(const struct gl_stacks *stacks, uint32_t id)
{
    return &stacks->pages[id / GL_STACKS_PER_PAGE][id % GL_STACKS_PER_PAGE];
}

struct gl_stack gl_stacks_get(const struct gl_stacks *stacks, uint32_t id)
{
    return entry_of(stacks, id)->stack;
}

bool gl_stacks_crowded(const struct gl_stacks *stacks)
{
    return stacks->bytes >= stacks->byte_limit / 4 * 3 || stacks->count >= ID_LIMIT / 4 * 3;
}

static uint32_t hash_of(struct gl_stack stack)
{
    uint64_t hash = stack.generation;
    for (size_t i = 0; i < stack.depth; i++) /* the multiplications do not wait for each other */
        hash = (hash << 7 | hash >> 57) + gl_hash_mix(stack.frames[i]);
    return (uint32_t)(gl_hash_mix(hash ^ hash >> 32) >> 32);
}

static _Atomic uint32_t *bucket_of(const struct gl_stacks *stacks, uint32_t hash)
{
    return &stacks->buckets[hash >> (32 - BUCKET_BITS)];
}

static uint32_t find_exactly(const struct gl_stacks *stacks, struct gl_stack stack)
{
    uint32_t hash = hash_of(stack);
    /* Acquire: an entry is complete before its bucket names it. */
    uint32_t id = atomic_load_explicit(bucket_of(stacks, hash), memory_order_acquire);
    for (; id != GL_NO_STACK; id = entry_of(stacks, id)->next) {
        const struct gl_stack_entry *entry = entry_of(stacks, id);
        if (entry->hash == hash && entry->stack.depth == stack.depth &&
            entry->stack.flags == stack.flags && entry->stack.generation == stack.generation &&
            memcmp(entry->stack.frames, stack.frames, stack.depth * sizeof *stack.frames) == 0)
            break;
    }
    return id;
}

static bool shorten(const struct gl_stacks *stacks, struct gl_stack *stack)
{
    if (stack->depth <= GL_SHORT_STACK_DEPTH || !gl_stacks_crowded(stacks))
        return false;
    stack->depth = GL_SHORT_STACK_DEPTH;
    stack->flags |= GL_STACK_TRUNCATED;
    return true;
}

uint32_t gl_stacks_find(const struct gl_stacks *stacks, struct gl_stack stack)
{
    uint32_t id = find_exactly(stacks, stack);
    return id == GL_NO_STACK && shorten(stacks, &stack) ? find_exactly(stacks, stack) : id;
}

static bool make_room(struct gl_stacks *stacks, uint32_t id, size_t frame_bytes)
{
    if (id > ID_LIMIT || stacks->bytes >= stacks->byte_limit)
        return false;
    struct gl_stack_entry **page = &stacks->pages[id / GL_STACKS_PER_PAGE];
    if (!*page)
        *page = gl_own_alloc(GL_STACKS_PER_PAGE * sizeof **page);
    if (stacks->spare.end - stacks->spare.start < frame_bytes) {
        uintptr_t slab = (uintptr_t)gl_own_alloc(SLAB_BYTES);
        if (!slab)
            return false;
        stacks->spare = (struct gl_range){slab, slab + SLAB_BYTES};
    }
    return *page != NULL;
}

uint32_t gl_stacks_add(struct gl_stacks *stacks, struct gl_stack stack)
{
    uint32_t id = gl_stacks_find(stacks, stack);
    if (id != GL_NO_STACK || stack.depth == 0)
        return id;
    shorten(stacks, &stack);
    size_t frame_bytes = stack.depth * sizeof *stack.frames;
    id = stacks->count + 1;
    if (!make_room(stacks, id, frame_bytes))
        return GL_NO_STACK;
    stack.frames = memcpy((void *)stacks->spare.start, stack.frames, frame_bytes);
    stacks->spare.start += frame_bytes;
    stacks->bytes += frame_bytes + sizeof(struct gl_stack_entry);
    uint32_t hash = hash_of(stack);
    *entry_of(stacks, id) = (struct gl_stack_entry){stack, *bucket_of(stacks, hash), hash};
    stacks->count = id;
    *bucket_of(stacks, hash) = id;
    return id;
}
