/* A leaked block that no other points to is direct, and all that it reaches is indirect. What is
 * left lies in, or hangs from, cycles that nothing holds. Flooding from each block not yet flooded
 * gives a list of starts; taken backwards, a start that no later one reached is in such a cycle. A
 * path-based search for strongly connected components then tells that cycle from what it holds.
 * One of its blocks is taken for the root, and the others hang from that. */
#include "scan/report/leaks.h"

#include "scan/report/graph.h"

/* The marks of leaked blocks, in the order that they are given. */
enum { LOOSE = GL_UNMARKED, HELD = GL_VERIFIED + 1, FLOODED, OPEN, NAMED, COUNTED };
enum { LEAVING = 1 }; /* in the low bit of an address on the work stack */

struct search {
    const struct gl_heap *heap;
    struct gl_groups *leaks;
    bool failed;
    struct gl_slot scanned;
    uint8_t flood_mark;
    uint32_t owner;
    /* Stacks of words. */
    struct gl_vector work, starts;
    struct gl_vector open;   /* blocks whose component is not known yet */
    struct gl_vector bounds; /* the positions in `open` where a component may begin */
    uint32_t **positions;    /* in `open`: by the first chunk of a block's span, then by slot */
};

static void push(struct search *search, struct gl_vector *stack, uintptr_t word)
{
    uintptr_t *top = gl_vector_push(stack, sizeof word);
    if (top)
        *top = word;
    else
        search->failed = true;
}

static uintptr_t top_of(const struct gl_vector *stack)
{
    return ((const uintptr_t *)stack->items)[stack->count - 1];
}

static uintptr_t pop(struct gl_vector *stack)
{
    uintptr_t word = top_of(stack);
    stack->count--;
    return word;
}

/* The blocks that `address` keeps, without those that the program has freed. */
static unsigned targets_of(const struct search *search, uintptr_t address, struct gl_slot slots[2])
{
    unsigned found = gl_words_resolve(search->heap, address, slots), kept = 0;
    for (unsigned i = 0; i < found; i++)
        if (gl_state_is_live(gl_slot_state(slots[i])))
            slots[kept++] = slots[i];
    return kept;
}

static bool is_scanned(const struct search *search, struct gl_slot slot)
{
    return slot.span == search->scanned.span && slot.index == search->scanned.index;
}

static void hold_targets(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    struct search *search = context;
    struct gl_slot slots[2];
    for (unsigned i = targets_of(search, address, slots); i-- > 0;)
        if (!is_scanned(search, slots[i]) && gl_graph_mark(search->heap, slots[i]) == LOOSE)
            gl_graph_set_mark(search->heap, slots[i], HELD);
}

static void count(struct search *search, struct gl_slot slot, enum gl_leak_kind kind)
{
    gl_graph_set_mark(search->heap, slot, COUNTED);
    gl_groups_count(search->leaks, slot, gl_slot_sample(slot), kind,
                    kind == GL_LEAK_INDIRECT ? search->owner : GL_NO_STACK);
}

static void flood_targets(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    struct search *search = context;
    struct gl_slot slots[2];
    for (unsigned i = targets_of(search, address, slots); i-- > 0;) {
        if (gl_graph_mark(search->heap, slots[i]) != HELD)
            continue;
        if (search->flood_mark == COUNTED)
            count(search, slots[i], GL_LEAK_INDIRECT);
        else
            gl_graph_set_mark(search->heap, slots[i], search->flood_mark);
        push(search, &search->work, gl_slot_range(slots[i]).start);
    }
}

/* Gives `mark` to every HELD block that `start` reaches. */
static void flood(struct search *search, struct gl_slot start, uint8_t mark)
{
    search->flood_mark = mark;
    gl_words_each(gl_slot_range(start), flood_targets, search);
    while (search->work.count) {
        struct gl_slot slot = gl_graph_slot(search->heap, pop(&search->work));
        gl_words_each(gl_slot_range(slot), flood_targets, search);
    }
}

static uint32_t *position_of(struct search *search, struct gl_slot slot)
{
    uint32_t **table =
        &search->positions[(slot.span->base - search->heap->chunks.space.base) / GL_CHUNK];
    if (!*table)
        *table = gl_own_alloc(gl_heap_slot_count(search->heap, slot.span) * sizeof **table);
    search->failed |= !*table;
    return *table ? &(*table)[slot.index] : NULL;
}

static void queue_targets(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    struct search *search = context;
    struct gl_slot slots[2];
    for (unsigned i = targets_of(search, address, slots); i-- > 0;) {
        uint8_t mark = gl_graph_mark(search->heap, slots[i]);
        if (mark == FLOODED || mark == OPEN)
            push(search, &search->work, gl_slot_range(slots[i]).start);
    }
}

static void open_block(struct search *search, struct gl_slot slot, uint32_t *position)
{
    struct gl_range block = gl_slot_range(slot);
    search->failed |= search->open.count > UINT32_MAX;
    *position = (uint32_t)search->open.count;
    gl_graph_set_mark(search->heap, slot, OPEN);
    push(search, &search->bounds, *position);
    push(search, &search->open, block.start);
    push(search, &search->work, block.start | LEAVING);
    gl_words_each(block, queue_targets, search);
}

/* The component at the bottom of `open` is the start's own, and stays there. The others are HELD
 * again until their owner is known. */
static void close_component(struct search *search)
{
    size_t first = pop(&search->bounds);
    while (first > 0 && search->open.count > first)
        gl_graph_set_mark(search->heap, gl_graph_slot(search->heap, pop(&search->open)), HELD);
}

static struct gl_slot member_at(const struct search *search, size_t position)
{
    return gl_graph_slot(search->heap, ((const uintptr_t *)search->open.items)[position]);
}

static void name_targets(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    struct search *search = context;
    struct gl_slot slots[2];
    for (unsigned i = targets_of(search, address, slots); i-- > 0;)
        if (!is_scanned(search, slots[i]) && gl_graph_mark(search->heap, slots[i]) == OPEN &&
            address == gl_slot_range(slots[i]).start)
            gl_graph_set_mark(search->heap, slots[i], NAMED);
}

/* The lowest is the likeliest owner: the stack that was seen first, or else the largest block.
 * Estimates need a choice that does not depend on which blocks were sampled. */
static uint64_t seniority(const struct search *search, struct gl_slot slot)
{
    uint32_t stack = search->leaks->sampled ? GL_NO_STACK : gl_graph_stack(slot);
    return stack != GL_NO_STACK ? stack : ~(uint64_t)gl_load_relaxed(&slot.span->slot_size);
}

/* An object's own parts, such as the nodes of a std::map, point into its middle. So if only one
 * block of a cycle has no pointer to its start, it is simply a leak that holds the rest. */
static struct gl_slot choose_root(struct search *search, enum gl_leak_kind *kind)
{
    for (size_t i = 0; i < search->open.count; i++) {
        search->scanned = member_at(search, i);
        gl_words_each(gl_slot_range(search->scanned), name_targets, search);
    }
    struct gl_slot senior = member_at(search, 0), unnamed = senior;
    size_t unnamed_count = 0;
    for (size_t i = 0; i < search->open.count; i++) {
        struct gl_slot slot = member_at(search, i);
        if (seniority(search, slot) < seniority(search, senior))
            senior = slot;
        if (gl_graph_mark(search->heap, slot) == OPEN) {
            unnamed = slot;
            unnamed_count++;
        }
    }
    *kind = unnamed_count == 1 ? GL_LEAK_DIRECT : GL_LEAK_CYCLE;
    return unnamed_count == 1 ? unnamed : senior;
}

/* A root is its own owner here, which keeps it apart from those of its stack that are on no cycle.
 */
static void count_members(struct search *search)
{
    enum gl_leak_kind kind;
    struct gl_slot root = choose_root(search, &kind);
    search->owner = gl_graph_stack(root);
    for (size_t i = 0; i < search->open.count; i++) {
        struct gl_slot slot = member_at(search, i);
        bool like_root = kind == GL_LEAK_DIRECT
                             ? gl_graph_mark(search->heap, slot) == OPEN
                             : seniority(search, slot) == seniority(search, root);
        gl_graph_set_mark(search->heap, slot, COUNTED);
        uint32_t owner = like_root && search->leaks->sampled ? gl_graph_stack(slot) : search->owner;
        struct gl_group *group = gl_groups_count(search->leaks, slot, gl_slot_sample(slot),
                                                 like_root ? kind : GL_LEAK_INDIRECT, owner);
        if (group && group->key.stack != GL_NO_STACK)
            group->flags |= GL_FIGURE_ON_CYCLE;
    }
    while (search->open.count)
        flood(search, gl_graph_slot(search->heap, pop(&search->open)), COUNTED);
}

static void count_cycle(struct search *search, uintptr_t start)
{
    push(search, &search->work, start);
    while (search->work.count && !search->failed) {
        uintptr_t step = pop(&search->work);
        struct gl_slot slot = gl_graph_slot(search->heap, step & ~(uintptr_t)LEAVING);
        uint32_t *position = position_of(search, slot);
        uint8_t mark = gl_graph_mark(search->heap, slot);
        if (!position || mark == COUNTED || mark == HELD)
            continue;
        if (mark == FLOODED)
            open_block(search, slot, position);
        else if (!(step & LEAVING))
            while (top_of(&search->bounds) > *position)
                pop(&search->bounds);
        else if (top_of(&search->bounds) == *position)
            close_component(search);
    }
    if (search->open.count && !search->failed)
        count_members(search);
}

static void count_cycles(struct search *search)
{
    size_t chunks = search->heap->chunks.extent / GL_CHUNK;
    for (struct gl_blocks all = gl_blocks(search->heap); gl_blocks_next(&all);) {
        if (gl_graph_mark(search->heap, all.slot) != HELD)
            continue;
        gl_graph_set_mark(search->heap, all.slot, FLOODED);
        push(search, &search->starts, gl_slot_range(all.slot).start);
        flood(search, all.slot, FLOODED);
    }
    search->positions = gl_own_alloc(chunks * sizeof *search->positions);
    search->failed |= !search->positions;
    while (search->starts.count && !search->failed)
        count_cycle(search, pop(&search->starts));
}

static bool is_in_use(const struct gl_groups *uses, uint32_t stack)
{
    return stack != GL_NO_STACK && gl_groups_find(uses, (struct gl_group_key){.stack = stack});
}

static void count_holder(struct search *search, struct gl_slot slot, enum gl_leak_kind kind)
{
    search->owner = gl_graph_stack(slot);
    count(search, slot, kind);
    flood(search, slot, COUNTED);
}

static void count_used(struct search *search, const struct gl_groups *uses)
{
    for (struct gl_blocks all = gl_blocks(search->heap); gl_blocks_next(&all);) {
        uint8_t mark = gl_graph_mark(search->heap, all.slot);
        if ((mark == LOOSE || mark == HELD) && is_in_use(uses, gl_graph_stack(all.slot)))
            count_holder(search, all.slot, mark == LOOSE ? GL_LEAK_DIRECT : GL_LEAK_INDIRECT);
    }
}

/* Its tables go with the clone that it runs in. */
bool gl_leaks_find(const struct gl_heap *heap, const struct gl_groups *uses,
                   struct gl_groups *leaks, struct gl_amount *live)
{
    struct search search = {.heap = heap, .leaks = leaks};
    bool any = false;
    for (struct gl_blocks all = gl_blocks(heap); gl_blocks_next(&all);) {
        uint8_t mark = gl_graph_mark(heap, all.slot);
        if (mark == LOOSE || mark == HELD) {
            any = true;
            search.scanned = all.slot;
            gl_words_each(gl_slot_range(all.slot), hold_targets, &search);
        } else {
            gl_amount_add(live, (struct gl_amount){gl_graph_size(all.slot), 1});
        }
    }
    if (any && uses->list.count)
        count_used(&search, uses);
    for (struct gl_blocks all = gl_blocks(heap); any && gl_blocks_next(&all);)
        if (gl_graph_mark(heap, all.slot) == LOOSE)
            count_holder(&search, all.slot, GL_LEAK_DIRECT);
    if (any)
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
