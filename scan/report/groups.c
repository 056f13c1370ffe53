#include "scan/report/groups.h"

#include "scan/os/hash.h"

GL_INLINE bool same_key(struct gl_group_key a, struct gl_group_key b)
{
    return a.stack == b.stack && a.slot_size == b.slot_size && a.owner == b.owner &&
           a.kind == b.kind;
}

/* The index entry that names `key`, or the empty one where it belongs. */
GL_INLINE uint32_t *place_of(const struct gl_groups *groups, struct gl_group_key key)
{
    uint64_t hash = gl_hash_mix(
        gl_hash_mix(key.slot_size + key.kind + ((uint64_t)key.owner << 24)) + key.stack);
    for (size_t i = hash >> 32;; i++) {
        uint32_t *place = &groups->index[i & (groups->index_size - 1)];
        if (!*place || same_key(gl_groups_at(groups, *place - 1)->key, key))
            return place;
    }
}

struct gl_group *gl_groups_find(const struct gl_groups *groups, struct gl_group_key key)
{
    uint32_t place = groups->index ? *place_of(groups, key) : 0;
    return place ? gl_groups_at(groups, place - 1) : NULL;
}

static bool grow_index(struct gl_groups *groups)
{
    size_t size = gl_max(2 * groups->index_size, 64);
    uint32_t *index = gl_own_alloc(size * sizeof *index);
    if (!index)
        return false;
    gl_own_free(groups->index, groups->index_size * sizeof *index);
    groups->index = index;
    groups->index_size = size;
    for (uint32_t i = 0; i < groups->list.count; i++)
        *place_of(groups, gl_groups_at(groups, i)->key) = i + 1;
    return true;
}

static struct gl_group *add_group(struct gl_groups *groups, struct gl_group_key key)
{
    bool has_room = 2 * groups->list.count < groups->index_size || grow_index(groups);
    struct gl_group *group = has_room ? gl_vector_push(&groups->list, sizeof *group) : NULL;
    if (!group) {
        groups->failed = true;
        return NULL;
    }
    *group = (struct gl_group){.key = key};
    *place_of(groups, key) = (uint32_t)groups->list.count;
    return group;
}

GL_INLINE struct gl_group *get_group(struct gl_groups *groups, struct gl_group_key key)
{
    uint32_t place = groups->index ? *place_of(groups, key) : 0;
    return GL_LIKELY(place) ? gl_groups_at(groups, place - 1) : add_group(groups, key);
}

struct gl_group *gl_groups_count_alike(struct gl_groups *groups, const struct gl_alike *blocks,
                                       enum gl_leak_kind kind, uint32_t owner)
{
    struct gl_sample sample = blocks->sample ? *blocks->sample : (struct gl_sample){0};
    struct gl_group_key key = {blocks->slot_size, gl_alike_stack(blocks), owner, kind};
    /* Estimates draw on one pool for each kind and size; large blocks are never estimated. */
    if (key.stack != GL_NO_STACK && (!groups->sampled || blocks->class == GL_CLASS_LARGE))
        key.slot_size = 0;
    if (key.stack == GL_NO_STACK && groups->sampled)
        key.owner = GL_NO_STACK;
    struct gl_group *group = get_group(groups, key);
    if (!group)
        return NULL;
    size_t size = gl_alike_size(blocks);
    gl_amount_add(&group->amount, (struct gl_amount){size * blocks->count, blocks->count});
    if (sample.stack != GL_NO_STACK) {
        uint64_t unseen = (UINT64_C(1) << sample.rarity) - 1;
        group->unseen_blocks += unseen * blocks->count;
        group->variance += unseen * (unseen + 1) * blocks->count;
    }
    if (!blocks->sample)
        group->flags |= GL_FIGURE_ROUNDED;
    return group;
}

struct gl_group *gl_groups_count(struct gl_groups *groups, struct gl_slot slot,
                                 const struct gl_sample *sample, enum gl_leak_kind kind,
                                 uint32_t owner)
{
    struct gl_alike block = {.class = slot.span->class,
                             .slot_size = gl_load_relaxed(&slot.span->slot_size),
                             .sample = sample,
                             .count = 1};
    return gl_groups_count_alike(groups, &block, kind, owner);
}

void gl_groups_add(struct gl_groups *groups, const struct gl_group *more)
{
    struct gl_group *group = get_group(groups, more->key);
    if (!group)
        return;
    gl_amount_add(&group->amount, more->amount);
    group->unseen_blocks += more->unseen_blocks;
    group->variance += more->variance;
    group->flags |= more->flags;
}

/* The blocks without a stack that `group` has a claim on. */
static struct gl_group *pool_of(const struct gl_groups *groups, const struct gl_group *group)
{
    if (group->key.stack == GL_NO_STACK || group->unseen_blocks == 0)
        return NULL;
    struct gl_group_key key = {.slot_size = group->key.slot_size, .kind = group->key.kind};
    return gl_groups_find(groups, key);
}

/* Samples that fall short by less than three standard deviations are no sign of another source. */
static bool claims_explain(const struct gl_group *pool)
{
    uint64_t shortfall = gl_excess(pool->amount.blocks, pool->unseen_blocks);
    return (unsigned __int128)shortfall * shortfall <= 9 * (unsigned __int128)pool->variance;
}

void gl_groups_estimate(struct gl_groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++) {
        struct gl_group *group = gl_groups_at(groups, i), *pool = pool_of(groups, group);
        if (!pool)
            continue;
        pool->unseen_blocks += group->unseen_blocks; /* all the claims */
        pool->variance += group->variance;
        pool->explained = claims_explain(pool);
    }
    for (size_t i = 0; i < groups->list.count; i++) {
        struct gl_group *group = gl_groups_at(groups, i), *pool = pool_of(groups, group);
        if (!pool || pool->amount.blocks == 0)
            continue;
        uint64_t share = group->unseen_blocks;
        if (pool->explained)
            share =
                (uint64_t)((unsigned __int128)share * pool->amount.blocks / pool->unseen_blocks);
        uint64_t bytes =
            (uint64_t)((unsigned __int128)share * pool->amount.bytes / pool->amount.blocks);
        pool->unseen_blocks -= group->unseen_blocks;
        if (share == 0)
            continue;
        pool->amount.blocks -= share;
        pool->amount.bytes -= bytes;
        pool->flags |= GL_FIGURE_ESTIMATED;
        gl_amount_add(&group->amount, (struct gl_amount){bytes, share});
        group->flags |= pool->flags;
    }
}

struct gl_group gl_groups_total(const struct gl_groups *groups)
{
    struct gl_group total = {0};
    for (size_t i = 0; i < groups->list.count; i++) {
        gl_amount_add(&total.amount, gl_groups_at(groups, i)->amount);
        total.flags |= gl_groups_at(groups, i)->flags & GL_FIGURE_ROUNDED;
    }
    return total;
}

void gl_groups_free(struct gl_groups *groups)
{
    gl_vector_free(&groups->list, sizeof(struct gl_group));
    gl_own_free(groups->index, groups->index_size * sizeof *groups->index);
    *groups = (struct gl_groups){0};
}
