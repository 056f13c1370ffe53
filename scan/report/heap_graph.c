#include "scan/report/heap_graph.h"

#include "scan/heap/parked.h"
#include "scan/report/graph.h"

/* A span's slots have consecutive ids, from a multiple of this. */
enum { RUN_IDS = 32 };

struct gl_id_run {
    struct gl_span *span;
    uint32_t first_id; /* of the span */
};

struct relay {
    const struct gl_heap_graph *self;
    const struct gl_node_visit *to;
};

GL_INLINE const struct gl_heap_graph *self_of(const struct gl_block_graph *graph)
{
    return (const struct gl_heap_graph *)graph;
}

GL_INLINE uint32_t *first_id_of(const struct gl_heap_graph *self, const struct gl_span *span)
{
    return &self->first_ids[(span->base - self->heap->chunks.space.base) / GL_CHUNK];
}

GL_INLINE struct gl_slot slot_of(const struct gl_block_graph *graph, uint32_t id)
{
    const struct gl_id_run *run = &self_of(graph)->runs[id / RUN_IDS];
    return (struct gl_slot){run->span, id - run->first_id};
}

GL_INLINE struct gl_node node_of(const struct gl_heap_graph *self, struct gl_slot slot)
{
    return (struct gl_node){.mark = &gl_heap_marks(self->heap, slot.span)[slot.index],
                            .id = *first_id_of(self, slot.span) + (uint32_t)slot.index};
}

static struct gl_node node(const struct gl_block_graph *graph, uint32_t id)
{
    return node_of(self_of(graph), slot_of(graph, id));
}

static void describe(const struct gl_block_graph *graph, uint32_t id, struct gl_alike *block)
{
    struct gl_slot slot = slot_of(graph, id);
    *block = (struct gl_alike){.class = slot.span->class,
                               .slot_size = gl_load_relaxed(&slot.span->slot_size),
                               .sample = gl_slot_sample(slot),
                               .count = gl_state_is_live(gl_slot_state(slot))};
    if (graph->shapes && (!block->sample || block->sample->stack == GL_NO_STACK))
        block->shape = gl_shapes_infer(graph->shapes, (const void *)gl_slot_range(slot).start,
                                       block->slot_size);
}

static void prefetch(const struct gl_block_graph *graph, uint32_t id)
{
    __builtin_prefetch((const void *)gl_slot_range(slot_of(graph, id)).start);
}

GL_INLINE void each_in_span(const struct gl_heap_graph *self, struct gl_span *span,
                            const struct gl_node_visit *to, struct gl_amount *others)
{
    _Atomic uint8_t *marks = gl_heap_marks(self->heap, span);
    uint32_t first_id = *first_id_of(self, span);
    gl_mark_set wanted = to->marks;
    struct gl_amount passed = {0};
    for (size_t i = 0, count = gl_heap_slot_count(self->heap, span); i < count; i++) {
        struct gl_slot slot = {span, i};
        bool is_wanted = wanted & GL_MARKS(gl_load_relaxed(&marks[i]));
        if ((!is_wanted && !others) || !gl_state_is_live(gl_slot_state(slot)))
            continue;
        if (is_wanted)
            to->visit(to->context, (struct gl_node){&marks[i], first_id + (uint32_t)i, false});
        else
            gl_amount_add(&passed, (struct gl_amount){gl_graph_size(slot), 1});
    }
    if (others)
        gl_amount_add(others, passed);
}

static void each_block(const struct gl_block_graph *graph, const struct gl_node_visit *to,
                       struct gl_amount *others)
{
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_span *span; (span = gl_heap_next_span(self_of(graph)->heap, &rest));) {
        if (others) /* the loop is compiled for each case */
            each_in_span(self_of(graph), span, to, others);
        else
            each_in_span(self_of(graph), span, to, NULL);
    }
}

static void relay_word(void *context, uintptr_t at, uintptr_t address)
{
    (void)at;
    const struct relay *relay = context;
    const struct gl_heap *heap = relay->self->heap;
    struct gl_slot slots[2];
    for (unsigned i = gl_words_resolve(heap, address, slots); i-- > 0;) {
        if (!(relay->to->marks & GL_MARKS(gl_graph_mark(heap, slots[i]))))
            continue;
        uint8_t state = gl_slot_state(slots[i]);
        if (relay->to->marks & GL_ALSO_QUARANTINED ? !(state & GL_SLOT_ALLOCATED)
                                                   : !gl_state_is_live(state))
            continue;
        struct gl_node target = node_of(relay->self, slots[i]);
        target.at_start = address == gl_slot_range(slots[i]).start;
        relay->to->visit(relay->to->context, target);
    }
}

static void each_target(const struct gl_block_graph *graph, uint32_t id,
                        const struct gl_node_visit *to)
{
    gl_words_each(gl_slot_range(slot_of(graph, id)), relay_word,
                  &(struct relay){self_of(graph), to});
}

static void each_kept_by(const struct gl_block_graph *graph, uintptr_t address,
                         const struct gl_node_visit *to)
{
    relay_word(&(struct relay){self_of(graph), to}, 0, address);
}

static void add_parked(void *leaks, unsigned class, size_t slot_size,
                       const struct gl_sample *sample, size_t count)
{
    struct gl_alike blocks = {
        .class = class, .slot_size = slot_size, .sample = sample, .count = count};
    gl_groups_count_alike(leaks, &blocks, GL_LEAK_PARKED, GL_NO_STACK);
}

static void count_parked(const struct gl_block_graph *graph, struct gl_groups *leaks)
{
    gl_parked_each(self_of(graph)->heap, add_parked, leaks);
}

bool gl_heap_graph_init(struct gl_heap_graph *self, const struct gl_heap *heap,
                        struct gl_shapes *shapes)
{
    *self = (struct gl_heap_graph){
        .graph = {0, shapes, node, describe, prefetch, each_block, each_target, each_kept_by,
                  count_parked},
        .heap = heap,
        .first_ids = gl_own_alloc(heap->chunks.extent / GL_CHUNK * sizeof *self->first_ids),
    };
    if (!self->first_ids)
        return false;
    struct gl_vector runs = {0};
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &rest));) {
        uint32_t first_id = *first_id_of(self, span) = (uint32_t)(runs.count * RUN_IDS);
        for (size_t slot = 0; slot < gl_heap_slot_count(heap, span); slot += RUN_IDS) {
            struct gl_id_run *run = gl_vector_push(&runs, sizeof *run);
            if (!run || runs.count * RUN_IDS > GL_NODES_MAX)
                return false;
            *run = (struct gl_id_run){span, first_id};
        }
    }
    self->runs = runs.items;
    self->graph.id_limit = runs.count * RUN_IDS;
    return true;
}
