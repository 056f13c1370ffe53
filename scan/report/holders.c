#include "scan/report/holders.h"

#include <string.h>

enum { OFFERED = 0x10, REACHED = OFFERED + GL_ROOT_TIERS }; /* marks; the first has a tier added */
enum { TIER_GLOBAL, TIER_KERNEL, TIER_OTHER };
enum { KEPT_AT_EACH_END = (GL_PATH_STEPS_MAX - 2) / 2, PARENT_STRIDE = 16 };
#define NO_PARENT UINT32_MAX

/* A word of a root, and the block that it points to. */
struct origin {
    uintptr_t at;
    uint32_t block, root;
};

struct lineage {
    uint32_t first_position, origin, holder;
};

struct offer {
    struct gl_holders *holders;
    const struct gl_root *root;
    uintptr_t at;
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

/* The marks of blocks that no root of a tier below `tier` has offered, and that were not reached.
 */
static gl_mark_set waiting_from(unsigned tier)
{
    return GL_MARKS(GL_MARKED) | (GL_MARKS(REACHED) - GL_MARKS(OFFERED + tier)) |
           GL_ALSO_QUARANTINED;
}

static void offer_block(void *context, struct gl_node node)
{
    const struct offer *offer = context;
    struct gl_holders *holders = offer->holders;
    gl_node_set_mark(node, (uint8_t)(OFFERED + tier_of(offer->root)));
    struct origin *origin = remember_root(holders, offer->root)
                                ? gl_vector_push(&holders->origins, sizeof *origin)
                                : NULL;
    if (origin)
        *origin = (struct origin){offer->at, node.id, (uint32_t)holders->roots.count - 1};
    else
        holders->failed = true;
}

static void offer_root_word(void *context, const struct gl_root *root, uintptr_t at,
                            uintptr_t address)
{
    struct offer offer = {context, root, at};
    const struct gl_block_graph *graph = offer.holders->graph;
    graph->each_kept_by(
        graph, address,
        &(struct gl_node_visit){waiting_from(tier_of(root) + 1), offer_block, &offer});
}

static uint32_t parent_of(const struct gl_holders *holders, uint32_t position)
{
    for (unsigned tier = 0; tier < GL_ROOT_TIERS; tier++)
        if (gl_range_has(holders->rooted[tier], position))
            return NO_PARENT;
    unsigned to_pass = position % PARENT_STRIDE;
    size_t bit = (size_t)position - to_pass + holders->some_parents[position / PARENT_STRIDE];
    size_t index = bit / 64;
    for (uint64_t word = holders->parent_bits[index] & ~UINT64_C(0) << bit % 64;;
         word &= word - 1) {
        while (!word)
            word = holders->parent_bits[++index];
        if (to_pass-- == 0)
            return (uint32_t)(index * 64 + (unsigned)__builtin_ctzl(word) - position);
    }
}

static struct lineage *lineage_at(const struct gl_holders *holders, size_t position)
{
    return (struct lineage *)holders->lineages.items + position;
}

static void start_lineage(struct gl_holders *holders)
{
    struct gl_vector *all = &holders->lineages;
    size_t past = gl_excess(holders->next_lineage, 1);
    if (all->count == all->capacity && past > all->count / 2) {
        all->count -= past;
        holders->next_lineage -= past;
        memmove(all->items, lineage_at(holders, past), all->count * sizeof(struct lineage));
    }
    struct lineage *lineage = gl_vector_push(all, sizeof *lineage);
    if (lineage)
        *lineage = (struct lineage){holders->reached_count, holders->origin, holders->holder};
    else
        holders->failed = true;
}

static void reach(void *context, struct gl_node node)
{
    struct gl_holders *holders = context;
    size_t runs = holders->lineages.count;
    if (runs == 0 || lineage_at(holders, runs - 1)->origin != holders->origin ||
        lineage_at(holders, runs - 1)->holder != holders->holder)
        start_lineage(holders);
    gl_node_set_mark(node, REACHED);
    uint32_t position = holders->reached_count++, bit = position + holders->scanning;
    holders->reached[position] = node.id;
    holders->parent_bits[bit / 64] |= UINT64_C(1) << bit % 64;
    if (position % PARENT_STRIDE == 0)
        holders->some_parents[position / PARENT_STRIDE] = holders->scanning;
}

/* A majority vote among the origins of a site's blocks, in one pass. */
static void vote(const struct gl_holders *holders, struct gl_group *site)
{
    if (site->votes == 0) {
        site->witness = holders->scanning;
        site->origin = holders->origin;
    }
    if (site->origin == holders->origin)
        site->votes++;
    else
        site->votes--;
}

static void scan_next(struct gl_holders *holders, const struct gl_node_visit *visit)
{
    const struct gl_block_graph *graph = holders->graph;
    if (holders->next_lineage < holders->lineages.count &&
        lineage_at(holders, holders->next_lineage)->first_position == holders->scanning)
        holders->next_lineage++;
    const struct lineage *lineage = lineage_at(holders, holders->next_lineage - 1);
    holders->origin = lineage->origin;
    holders->holder = lineage->holder;
    uint32_t id = holders->reached[holders->scanning];
    struct gl_alike block;
    gl_node_describe_held(graph, id, &holders->holder, &block);
    /* A quarantined block holds others, but is not the program's. */
    struct gl_group *site =
        block.count ? gl_groups_count_alike(holders->sites, &block, 0, 0) : NULL;
    if (site)
        vote(holders, site);
    graph->each_target(graph, id, visit);
}

static void search_tier(struct gl_holders *holders, unsigned tier)
{
    enum { LOOK_AHEAD = 8 };
    const struct gl_block_graph *graph = holders->graph;
    holders->holder = GL_NO_STACK;
    for (holders->origin = 0; holders->origin < holders->origins.count; holders->origin++) {
        const struct origin *origin = origin_at(holders, holders->origin);
        struct gl_node node = graph->node(graph, origin->block);
        if (tier_of(root_at(holders, origin->root)) == tier && gl_node_mark(node) != REACHED)
            reach(holders, node);
    }
    holders->rooted[tier] = (struct gl_range){holders->scanning, holders->reached_count};
    struct gl_node_visit visit = {waiting_from(0), reach, holders};
    for (; holders->scanning < holders->reached_count && !holders->failed; holders->scanning++) {
        if (holders->scanning + LOOK_AHEAD < holders->reached_count)
            graph->prefetch(graph, holders->reached[holders->scanning + LOOK_AHEAD]);
        scan_next(holders, &visit);
    }
}

bool gl_holders_find(struct gl_holders *holders, const struct gl_block_graph *graph,
                     gl_root_source *roots, void *source, struct gl_groups *sites)
{
    size_t most = graph->id_limit;
    holders->graph = graph;
    holders->sites = sites;
    holders->reached = gl_own_alloc(most * sizeof *holders->reached);
    holders->parent_bits = gl_own_alloc((2 * most / 64 + 1) * sizeof *holders->parent_bits);
    holders->some_parents = gl_own_alloc((most / PARENT_STRIDE + 1) * sizeof(uint32_t));
    if (!holders->reached || !holders->parent_bits || !holders->some_parents)
        return false;
    roots(source, offer_root_word, holders);
    for (unsigned tier = 0; tier < GL_ROOT_TIERS && !holders->failed; tier++)
        search_tier(holders, tier);
    /* Many sites may hang from the end of one long list; the report must stay linear. */
    holders->step_budget = 2 * (size_t)holders->reached_count + 1000000;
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
    const struct origin *origin = origin_at(holders, site->origin);
    path->root = *root_at(holders, origin->root);
    path->at = origin->at;
    path->step_count = 0;
    uint32_t position = parent_of(holders, site->witness);
    for (size_t taken = 0; position != NO_PARENT; position = parent_of(holders, position)) {
        if (++taken > GL_PATH_STEPS_MAX && holders->step_budget-- == 0) {
            holders->step_budget = 0;
            gather(path, (struct gl_raw_step){.kind = GL_STEP_OMITTED, .count = 1});
            break;
        }
        struct gl_alike block;
        holders->graph->describe(holders->graph, holders->reached[position], &block);
        gather(path, (struct gl_raw_step){.kind = GL_STEP_BLOCK,
                                          .stack = gl_alike_stack(&block),
                                          .size = gl_alike_size(&block),
                                          .count = 1});
    }
    for (size_t i = 0; i < path->step_count / 2; i++) {
        struct gl_raw_step step = path->steps[i];
        path->steps[i] = path->steps[path->step_count - 1 - i];
        path->steps[path->step_count - 1 - i] = step;
    }
}
