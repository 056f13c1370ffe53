/* groups.h - blocks added up by where they came from.
 *
 * Ownership  The caller's, as is any locking. A zeroed table is empty. */
#ifndef GL_GROUPS_H
#define GL_GROUPS_H

#include "scan/heap/span.h"
#include "scan/os/own.h"
#include "scan/report/format.h"

struct gl_group_key {
    uint64_t slot_size; /* 0 for various sizes */
    uint32_t stack, owner;
    uint64_t kind; /* enum gl_leak_kind; 0 for reachable blocks */
};

struct gl_group {
    struct gl_group_key key;
    struct gl_amount amount;
    uint64_t unseen_blocks; /* how many more its samples stand for */
    uint64_t variance;      /* of that figure */
    uint32_t flags;         /* GL_FIGURE_* */
    bool explained;         /* of blocks without a stack: the samples account for them all */
    uint32_t witness;       /* for holders.h: the block whose path is shown */
    uint32_t origin;        /* the word of a root that it hangs from */
    uint32_t votes;         /* by how many that leads the others */
};

struct gl_groups {
    struct gl_vector list; /* of struct gl_group */
    uint32_t *index;       /* positions in the list, plus 1 */
    size_t index_size;
    bool sampled; /* most blocks have no sample */
    bool failed;  /* memory ran out, so something is missing */
};

/* Blocks that a report cannot tell apart. */
struct gl_alike {
    unsigned class;
    uint32_t shape; /* stands in for the stack (shapes.h), or GL_NO_STACK */
    size_t slot_size;
    const struct gl_sample *sample; /* or NULL */
    size_t count;
};

GL_INLINE uint32_t gl_alike_stack(const struct gl_alike *blocks)
{
    return blocks->shape != GL_NO_STACK || !blocks->sample ? blocks->shape : blocks->sample->stack;
}

/* Of each block: the requested size where that is known, else the slot's. */
GL_INLINE size_t gl_alike_size(const struct gl_alike *blocks)
{
    return blocks->sample ? gl_sample_request_in(blocks->slot_size, *blocks->sample)
                          : blocks->slot_size;
}

GL_INLINE struct gl_group *gl_groups_at(const struct gl_groups *groups, size_t position)
{
    return (struct gl_group *)groups->list.items + position;
}

/* These return NULL for a group that is not there, or that could not be made. A group moves when
 * another is made. */
struct gl_group *gl_groups_find(const struct gl_groups *groups, struct gl_group_key key);

/* Counts a block at its requested size if `sample` is given, else at its slot's. */
struct gl_group *gl_groups_count(struct gl_groups *groups, struct gl_slot slot,
                                 const struct gl_sample *sample, enum gl_leak_kind kind,
                                 uint32_t owner);
struct gl_group *gl_groups_count_alike(struct gl_groups *groups, const struct gl_alike *blocks,
                                       enum gl_leak_kind kind, uint32_t owner);
void gl_groups_add(struct gl_groups *groups, const struct gl_group *more);

/* Moves blocks without a stack to the stacks whose samples stand for them, as far as there are any
 * of that kind and size. Where chance explains the rest, that is shared out too. The total stays as
 * it was counted. */
void gl_groups_estimate(struct gl_groups *groups);

/* The sum of the groups, with GL_FIGURE_ROUNDED if any has it. */
struct gl_group gl_groups_total(const struct gl_groups *groups);
void gl_groups_free(struct gl_groups *groups);

GL_INLINE void gl_amount_add(struct gl_amount *sum, struct gl_amount more)
{
    sum->bytes += more.bytes;
    sum->blocks += more.blocks;
}

#endif
