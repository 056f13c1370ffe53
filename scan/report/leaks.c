/* A leaked block that no other points to is direct, and all that it reaches is indirect. What is
 * left lies in, or hangs from, cycles that nothing holds. Flooding from each block not yet flooded
 * gives a list of starts; taken backwards, a start that no later one reached is in such a cycle. A
 * path-based search for strongly connected components then tells that cycle from what it holds.
 * One of its blocks is taken for the root, and the others hang from that. */
#include "scan/report/leaks.h"

/* The marks of leaked blocks, in the order that they are given. */
enum { LOOSE = GL_UNMARKED, HELD = GL_VERIFIED + 1, FLOODED, OPEN, NAMED, COUNTED };
#define LEAVING (UINT32_C(1) << 31) /* beside an id on the work stack */

struct search {
    const struct gl_block_graph *graph;
    const struct gl_groups *uses;
    struct gl_groups *leaks;
    bool failed;
    uint32_t scanned;
    uint32_t owner, holder; /* the second as for gl_node_describe_held */
    /* Stacks of 32-bit words. */
    struct gl_vector work, starts;
    struct gl_vector open;   /* blocks whose component is not known yet */
    struct gl_vector bounds; /* the positions in `open` where a component may begin */
    uint32_t *positions;     /* in `open`, by id */
};

typedef void visitor(void *search, struct gl_node node);

GL_INLINE void push(struct search *search, struct gl_vector *stack, uint32_t word)
{
    uint32_t *top = stack->count < stack->capacity ? (uint32_t *)stack->items + stack->count++
                                                   : gl_vector_push(stack, sizeof word);
    if (top)
        *top = word;
    else
        search->failed = true;
}

static uint32_t top_of(const struct gl_vector *stack)
{
    return ((const uint32_t *)stack->items)[stack->count - 1];
}

static uint32_t pop(struct gl_vector *stack)
{
    uint32_t word = top_of(stack);
    stack->count--;
    return word;
}

static struct gl_node node_of(const struct search *search, uint32_t id)
{
    return search->graph->node(search->graph, id);
}

static uint32_t stack_of(const struct search *search, uint32_t id)
{
    struct gl_alike block;
    search->graph->describe(search->graph, id, &block);
    return gl_alike_stack(&block);
}

static void each_block(struct search *search, gl_mark_set marks, visitor *visit,
                       struct gl_amount *others)
{
    search->graph->each_block(search->graph, &(struct gl_node_visit){marks, visit, search}, others);
}

static void each_target(struct search *search, uint32_t id, gl_mark_set marks, visitor *visit)
{
    search->scanned = id;
    search->graph->each_target(search->graph, id, &(struct gl_node_visit){marks, visit, search});
}

static void hold_target(void *context, struct gl_node node)
{
    const struct search *search = context;
    if (node.id != search->scanned)
        gl_node_set_mark(node, HELD);
}

static void hold_targets(void *search, struct gl_node node)
{
    each_target(search, node.id, GL_MARKS(LOOSE), hold_target);
}

/* ---- Counting what a leak holds ---- */

static void claim_target(void *context, struct gl_node node)
{
    struct search *search = context;
    gl_node_set_mark(node, COUNTED);
    push(search, &search->work, node.id);
    if (search->graph->shapes)
        push(search, &search->work, search->holder);
}

/* Counts every HELD block that `start` reaches. */
static void count_held(struct search *search, uint32_t start)
{
    each_target(search, start, GL_MARKS(HELD), claim_target);
    while (search->work.count && !search->failed) {
        search->holder = search->graph->shapes ? pop(&search->work) : GL_NO_STACK;
        uint32_t id = pop(&search->work);
        struct gl_alike block;
        gl_node_describe_held(search->graph, id, &search->holder, &block);
        gl_groups_count_alike(search->leaks, &block, GL_LEAK_INDIRECT, search->owner);
        each_target(search, id, GL_MARKS(HELD), claim_target);
    }
}

static void count_holder(void *context, struct gl_node node)
{
    struct search *search = context;
    bool is_direct = gl_node_mark(node) == LOOSE;
    gl_node_set_mark(node, COUNTED);
    search->holder = GL_NO_STACK;
    struct gl_alike block;
    gl_node_describe_held(search->graph, node.id, &search->holder, &block);
    search->owner = gl_alike_stack(&block);
    gl_groups_count_alike(search->leaks, &block, is_direct ? GL_LEAK_DIRECT : GL_LEAK_INDIRECT,
                          is_direct ? GL_NO_STACK : search->owner);
    count_held(search, node.id);
}

static bool is_in_use(const struct gl_groups *uses, uint32_t stack)
{
    return stack != GL_NO_STACK && gl_groups_find(uses, (struct gl_group_key){.stack = stack});
}

static void count_if_used(void *context, struct gl_node node)
{
    struct search *search = context;
    if (is_in_use(search->uses, stack_of(search, node.id)))
        count_holder(search, node);
}

/* ---- Cycles ---- */

static void queue_target(void *context, struct gl_node node)
{
    struct search *search = context;
    push(search, &search->work, node.id);
}

static void flood_target(void *search, struct gl_node node)
{
    gl_node_set_mark(node, FLOODED);
    queue_target(search, node);
}

static void flood(void *context, struct gl_node start)
{
    struct search *search = context;
    push(search, &search->starts, start.id);
    flood_target(search, start);
    while (search->work.count)
        each_target(search, pop(&search->work), GL_MARKS(HELD), flood_target);
}

static void open_block(struct search *search, struct gl_node node)
{
    uint32_t position = search->positions[node.id] = (uint32_t)search->open.count;
    gl_node_set_mark(node, OPEN);
    push(search, &search->bounds, position);
    push(search, &search->open, node.id);
    push(search, &search->work, node.id | LEAVING);
    each_target(search, node.id, GL_MARKS(FLOODED) | GL_MARKS(OPEN), queue_target);
}

/* The component at the bottom of `open` is the start's own, and stays there. The others are HELD
 * again until their owner is known. */
static void close_component(struct search *search)
{
    size_t first = pop(&search->bounds);
    while (first > 0 && search->open.count > first)
        gl_node_set_mark(node_of(search, pop(&search->open)), HELD);
}

static struct gl_node member_at(const struct search *search, size_t position)
{
    return node_of(search, ((const uint32_t *)search->open.items)[position]);
}

static void name_target(void *context, struct gl_node node)
{
    const struct search *search = context;
    if (node.id != search->scanned && node.at_start)
        gl_node_set_mark(node, NAMED);
}

/* The lowest is the likeliest owner: the stack that was seen first, or else the largest block, of
 * a telling shape if there is one. Estimates need a choice that does not depend on which blocks
 * were sampled. */
static uint64_t seniority(const struct search *search, uint32_t id)
{
    struct gl_alike block;
    search->graph->describe(search->graph, id, &block);
    uint32_t stack = search->leaks->sampled ? GL_NO_STACK : gl_alike_stack(&block);
    if (stack != GL_NO_STACK && !gl_is_shape(stack))
        return stack;
    return ~((uint64_t)gl_shape_is_telling(stack) << 62 | block.slot_size);
}

/* An object's own parts, such as the nodes of a std::map, point into its middle. So if only one
 * block of a cycle has no pointer to its start, it is simply a leak that holds the rest. */
static uint32_t choose_root(struct search *search, enum gl_leak_kind *kind)
{
    for (size_t i = 0; i < search->open.count; i++)
        each_target(search, member_at(search, i).id, GL_MARKS(OPEN), name_target);
    uint32_t senior = 0, unnamed = 0;
    uint64_t lowest = UINT64_MAX;
    size_t unnamed_count = 0;
    for (size_t i = 0; i < search->open.count; i++) {
        struct gl_node node = member_at(search, i);
        uint64_t rank = seniority(search, node.id);
        if (i == 0 || rank < lowest) {
            senior = node.id;
            lowest = rank;
        }
        if (gl_node_mark(node) == OPEN) {
            unnamed = node.id;
            unnamed_count++;
        }
    }
    *kind = unnamed_count == 1 ? GL_LEAK_DIRECT : GL_LEAK_CYCLE;
    return unnamed_count == 1 ? unnamed : senior;
}

/* Under sampling, all blocks of the root's size count as roots. Returns the first of their stacks.
 */
static uint32_t first_sampled_stack(const struct search *search, uint64_t root_rank)
{
    uint32_t first = GL_NO_STACK;
    for (size_t i = 0; i < search->open.count; i++) {
        struct gl_alike block;
        uint32_t id = member_at(search, i).id;
        gl_node_describe_held(search->graph, id, &(uint32_t){GL_NO_STACK}, &block);
        uint32_t stack = gl_alike_stack(&block);
        if (stack != GL_NO_STACK && seniority(search, id) == root_rank &&
            (first == GL_NO_STACK || stack < first))
            first = stack;
    }
    return first;
}

/* A root is its own owner here, which keeps it apart from those of its stack that are on no cycle.
 * One that has another is its partner (format.h). */
static void count_members(struct search *search)
{
    const struct gl_block_graph *graph = search->graph;
    enum gl_leak_kind kind;
    uint32_t root = choose_root(search, &kind), root_holder = GL_NO_STACK;
    uint64_t root_rank = seniority(search, root);
    struct gl_alike block;
    gl_node_describe_held(graph, root, &root_holder, &block);
    search->owner = gl_alike_stack(&block);
    bool has_partners = search->leaks->sampled && kind == GL_LEAK_CYCLE;
    uint32_t senior = has_partners ? first_sampled_stack(search, root_rank) : GL_NO_STACK;
    for (size_t i = 0; i < search->open.count; i++) {
        struct gl_node node = member_at(search, i);
        bool like_root =
            kind == GL_LEAK_DIRECT ? node.id == root : seniority(search, node.id) == root_rank;
        gl_node_set_mark(node, COUNTED);
        gl_node_describe_held(graph, node.id, &(uint32_t){root_holder}, &block);
        uint32_t owner = like_root ? gl_alike_stack(&block) : search->owner;
        if (like_root && has_partners && owner != GL_NO_STACK)
            owner = senior;
        struct gl_group *group = gl_groups_count_alike(search->leaks, &block,
                                                       like_root ? kind : GL_LEAK_INDIRECT, owner);
        if (group && group->key.stack != GL_NO_STACK)
            group->flags |= GL_FIGURE_ON_CYCLE;
    }
    while (search->open.count) {
        uint32_t member = pop(&search->open);
        search->holder = root_holder;
        if (graph->shapes)
            gl_node_describe_held(graph, member, &search->holder, &block);
        count_held(search, member);
    }
}

static void count_cycle(struct search *search, uint32_t start)
{
    push(search, &search->work, start);
    while (search->work.count && !search->failed) {
        uint32_t step = pop(&search->work);
        struct gl_node node = node_of(search, step & ~LEAVING);
        uint8_t mark = gl_node_mark(node);
        if (mark == COUNTED || mark == HELD)
            continue;
        if (mark == FLOODED)
            open_block(search, node);
        else if (!(step & LEAVING))
            while (top_of(&search->bounds) > search->positions[node.id])
                pop(&search->bounds);
        else if (top_of(&search->bounds) == search->positions[node.id])
            close_component(search);
    }
    if (search->open.count && !search->failed)
        count_members(search);
}

static void count_cycles(struct search *search)
{
    each_block(search, GL_MARKS(HELD), flood, NULL);
    search->positions = gl_own_alloc(search->graph->id_limit * sizeof *search->positions);
    search->failed |= !search->positions;
    while (search->starts.count && !search->failed)
        count_cycle(search, pop(&search->starts));
}

/* Its tables go with the clone that it runs in. */
bool gl_leaks_find(const struct gl_block_graph *graph, const struct gl_groups *uses,
                   struct gl_groups *leaks, struct gl_amount *live)
{
    enum { NOTHING_SCANNED = GL_NODES_MAX };
    struct search search = {
        .graph = graph, .uses = uses, .leaks = leaks, .scanned = NOTHING_SCANNED};
    gl_mark_set unreached = GL_MARKS(LOOSE) | GL_MARKS(HELD);
    each_block(&search, unreached, hold_targets, live);
    if (search.scanned == NOTHING_SCANNED)
        return true;
    if (uses->list.count)
        each_block(&search, unreached, count_if_used, NULL);
    each_block(&search, GL_MARKS(LOOSE), count_holder, NULL);
    count_cycles(&search);
    return !search.failed && !leaks->failed;
}

struct gl_amount gl_leaks_unexcused(const struct gl_groups *leaks, const struct gl_groups *uses)
{
    struct gl_amount sum = {0};
    for (size_t i = 0; i < leaks->list.count; i++) {
        const struct gl_group *group = gl_groups_at(leaks, i);
        if (!is_in_use(uses, group->key.stack) && !is_in_use(uses, group->key.owner))
            gl_amount_add(&sum, group->amount);
    }
    return sum;
}
