#include "scan/report/holders.h"

#include "scan/report/graph.h"

enum { OFFERED = 0x10, REACHED = 0x20 }; /* marks; OFFERED has a root's tier added */
enum { TIER_GLOBAL, TIER_KERNEL, TIER_OTHER, TIERS };
enum { KEPT_AT_EACH_END = (GL_PATH_STEPS_MAX - 2) / 2 };
#define NO_PARENT UINT32_MAX

struct __attribute__((packed)) gl_reached {
    uint64_t offset : 48; /* in the heap */
    uint32_t parent, origin;
};

/* A word of a root, and the block that it points to. */
struct origin {
    uintptr_t at, block;
    size_t root;
};

static unsigned tier_of(const struct gl_root *root)
{
    if (root->kind == GL_ROOT_DATA)
        return TIER_GLOBAL;
    return root->kind == GL_ROOT_KERNEL ? TIER_KERNEL : TIER_OTHER;
}

static struct gl_root *root_at(const struct gl_holders *holders, size_t position)
{
    return (struct gl_root *)holders->roots.items + position;
}

static struct origin *origin_at(const struct gl_holders *holders, size_t position)
{
    return (struct origin *)holders->origins.items + position;
}

static struct gl_slot slot_at(const struct gl_holders *holders, size_t position)
{
    return gl_graph_slot(holders->heap,
                         holders->heap->chunks.space.base + holders->reached[position].offset);
}

/* Makes `root` the last of the known roots. */
static bool remember_root(struct gl_holders *holders, const struct gl_root *root)
{
    struct gl_root *last = holders->roots.count ? root_at(holders, holders->roots.count - 1) : NULL;
    if (!last || last->kind != root->kind || last->key != root->key || last->what != root->what ||
        last->mapping.start != root->mapping.start)
        last = gl_vector_push(&holders->roots, sizeof *root);
    if (last)
        *last = *root;
    return last != NULL;
}

static bool is_waiting(const struct gl_holders *holders, struct gl_slot slot)
{
    uint8_t mark = gl_graph_mark(holders->heap, slot);
    return (mark == GL_MARKED || mark & OFFERED) && gl_slot_state(slot) & GL_SLOT_ALLOCATED;
}

static void offer_root_word(void *context, const struct gl_root *root, uintptr_t at,
                            uintptr_t address)
{
    struct gl_holders *holders = context;
    uint8_t offer = (uint8_t)(OFFERED + tier_of(root));
    struct gl_slot slots[2];
    for (unsigned i = gl_words_resolve(holders->heap, address, slots); i-- > 0;) {
        uint8_t mark = gl_graph_mark(holders->heap, slots[i]);
        if (!is_waiting(holders, slots[i]) || (mark != GL_MARKED && mark <= offer))
            continue;
        gl_graph_set_mark(holders->heap, slots[i], offer);
        struct origin *origin =
            remember_root(holders, root) ? gl_vector_push(&holders->origins, sizeof *origin) : NULL;
        if (origin)
            *origin = (struct origin){at, gl_slot_range(slots[i]).start, holders->roots.count - 1};
        else
            holders->failed = true;
    }
}

/* A majority vote among the origins of a site's blocks, in one pass. */
static void vote(const struct gl_holders *holders, struct gl_group *site, uint32_t position)
{
    if (site->votes == 0)
        site->witness = position;
    if (holders->reached[site->witness].origin == holders->reached[position].origin)
        site->votes++;
    else
        site->votes--;
}

static void reach(struct gl_holders *holders, struct gl_slot slot, uint32_t parent, uint32_t origin)
{
    if (!is_waiting(holders, slot))
        return;
    gl_graph_set_mark(holders->heap, slot, REACHED);
    uint32_t position = (uint32_t)holders->reached_count++;
    uintptr_t offset = gl_slot_range(slot).start - holders->heap->chunks.space.base;
    holders->reached[position] = (struct gl_reached){offset & (GL_HEAP_MAX - 1), parent, origin};
    if (!gl_state_is_live(gl_slot_state(slot)))
        return; /* a quarantined block holds others, but is not the program's */
    struct gl_group *site = gl_groups_count(holders->sites, slot, gl_slot_sample(slot), 0, 0);
    if (site)
        vote(holders, site, position);
}

static void reach_targets(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    struct gl_holders *holders = context;
    struct gl_slot slots[2];
    for (unsigned i = gl_words_resolve(holders->heap, address, slots); i-- > 0;)
        reach(holders, slots[i], (uint32_t)holders->scanning,
              holders->reached[holders->scanning].origin);
}

static void search_tier(struct gl_holders *holders, unsigned tier)
{
    enum { LOOK_AHEAD = 8 };
    for (uint32_t i = 0; i < holders->origins.count; i++) {
        const struct origin *origin = origin_at(holders, i);
        if (tier_of(root_at(holders, origin->root)) == tier)
            reach(holders, gl_graph_slot(holders->heap, origin->block), NO_PARENT, i);
    }
    for (; holders->scanning < holders->reached_count; holders->scanning++) {
        if (holders->scanning + LOOK_AHEAD < holders->reached_count)
            __builtin_prefetch((const char *)holders->heap->chunks.space.base +
                               holders->reached[holders->scanning + LOOK_AHEAD].offset);
        gl_words_each(gl_slot_range(slot_at(holders, holders->scanning)), reach_targets, holders);
    }
}

bool gl_holders_find(struct gl_holders *holders, const struct gl_heap *heap, gl_root_source *roots,
                     void *source, struct gl_groups *sites)
{
    holders->heap = heap;
    holders->sites = sites;
    struct gl_range rest = GL_EVERYWHERE;
    for (const struct gl_span *span; (span = gl_heap_next_span(heap, &rest));)
        holders->capacity += gl_heap_slot_count(heap, span);
    if (holders->capacity >= NO_PARENT / TIERS)
        return false;
    holders->reached = gl_own_alloc(holders->capacity * sizeof *holders->reached);
    if (!holders->reached)
        return false;
    roots(source, offer_root_word, holders);
    for (unsigned tier = 0; tier < TIERS; tier++)
        search_tier(holders, tier);
    /* Many sites may hang from the end of one long list; the report must stay linear. */
    holders->step_budget = 4 * holders->reached_count + 1000000;
    return !holders->failed && !sites->failed;
}

/* Steps are gathered from the block towards the root. A full path loses its middle. */
static void gather(struct gl_path *path, struct gl_raw_step step)
{
    struct gl_raw_step *last = path->step_count ? &path->steps[path->step_count - 1] : NULL;
    if (last && last->kind == step.kind && last->stack == step.stack &&
        (step.stack != GL_NO_STACK || last->size == step.size)) {
        last->count += step.count;
        last->size = step.size;
        return;
    }
    if (path->step_count == GL_COUNT(path->steps)) {
        struct gl_raw_step *gap = &path->steps[KEPT_AT_EACH_END];
        *gap = (struct gl_raw_step){.kind = GL_STEP_OMITTED, .count = gap[0].count + gap[1].count};
        path->step_count--;
        memmove(gap + 1, gap + 2, (path->step_count - KEPT_AT_EACH_END - 1) * sizeof *gap);
    }
    path->steps[path->step_count++] = step;
}

void gl_holders_path(struct gl_holders *holders, const struct gl_group *site, struct gl_path *path)
{
    const struct origin *origin = origin_at(holders, holders->reached[site->witness].origin);
    path->root = *root_at(holders, origin->root);
    path->at = origin->at;
    path->step_count = 0;
    uint32_t position = holders->reached[site->witness].parent;
    for (size_t taken = 0; position != NO_PARENT; position = holders->reached[position].parent) {
        if (++taken > GL_PATH_STEPS_MAX && holders->step_budget-- == 0) {
            holders->step_budget = 0;
            gather(path, (struct gl_raw_step){.kind = GL_STEP_OMITTED, .count = 1});
            break;
        }
        struct gl_slot slot = slot_at(holders, position);
        gather(path, (struct gl_raw_step){.kind = GL_STEP_BLOCK,
                                          .stack = gl_graph_stack(slot),
                                          .size = gl_graph_size(slot),
                                          .count = 1});
    }
    for (size_t i = 0; i < path->step_count / 2; i++) {
        struct gl_raw_step step = path->steps[i];
        path->steps[i] = path->steps[path->step_count - 1 - i];
        path->steps[path->step_count - 1 - i] = step;
    }
}
