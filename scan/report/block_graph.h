/* block_graph.h - all that the analyses need to know of a heap: its blocks, and the pointers
 * between them. heap_graph.h shows the collector's heap this way, and tools/outside another
 * process's.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_BLOCK_GRAPH_H
#define GL_BLOCK_GRAPH_H

#include "scan/report/groups.h"
#include "scan/report/shapes.h"

struct gl_node {
    _Atomic uint8_t *mark; /* GL_MARKED or GL_UNMARKED at first, and always below GL_MARK_VALUES */
    uint32_t id;           /* below the graph's `id_limit` */
    bool at_start;         /* the pointer that led here names the block's first byte */
};

/* Only blocks whose marks are in a set are visited. Those that the program has freed, but that
 * still hold others, need GL_ALSO_QUARANTINED besides. */
typedef uint32_t gl_mark_set;
enum { GL_MARK_VALUES = 30 };
#define GL_MARKS(mark) ((gl_mark_set)1 << (mark))
#define GL_ALSO_QUARANTINED GL_MARKS(GL_MARK_VALUES)
#define GL_NODES_MAX (UINT32_MAX / 4)

struct gl_node_visit {
    gl_mark_set marks;
    void (*visit)(void *context, struct gl_node node);
    void *context;
};

struct gl_block_graph {
    size_t id_limit;          /* at most GL_NODES_MAX */
    struct gl_shapes *shapes; /* NULL if blocks without a stack go by their size alone */

    struct gl_node (*node)(const struct gl_block_graph *graph, uint32_t id);
    /* The count is 0 for a quarantined block, and otherwise 1. */
    void (*describe)(const struct gl_block_graph *graph, uint32_t id, struct gl_alike *block);
    void (*prefetch)(const struct gl_block_graph *graph, uint32_t id);

    /* Adds the blocks that are not visited to `others`, unless that is NULL. */
    void (*each_block)(const struct gl_block_graph *graph, const struct gl_node_visit *visit,
                       struct gl_amount *others);
    void (*each_target)(const struct gl_block_graph *graph, uint32_t id,
                        const struct gl_node_visit *visit);
    /* `address` is as the graph's source of roots gives it. */
    void (*each_kept_by)(const struct gl_block_graph *graph, uintptr_t address,
                         const struct gl_node_visit *visit);
    /* Counts the blocks whose links are unknown into `leaks`, as GL_LEAK_PARKED. */
    void (*count_parked)(const struct gl_block_graph *graph, struct gl_groups *leaks);
};

GL_INLINE uint8_t gl_node_mark(struct gl_node node)
{
    return gl_load_relaxed(node.mark);
}

GL_INLINE void gl_node_set_mark(struct gl_node node, uint8_t mark)
{
    gl_store_relaxed(node.mark, mark);
}

/* Describes a block for counting. *holder is the nearest shape above it that says what it is, or
 * GL_NO_STACK; it becomes the same for the blocks below. */
GL_INLINE void gl_node_describe_held(const struct gl_block_graph *graph, uint32_t id,
                                     uint32_t *holder, struct gl_alike *block)
{
    graph->describe(graph, id, block);
    if (block->shape == GL_NO_STACK)
        return;
    if (gl_shape_is_telling(block->shape))
        *holder = block->shape;
    else if (*holder != GL_NO_STACK)
        block->shape = gl_shapes_held(graph->shapes, block->shape, *holder);
    if (graph->shapes->read_block)
        gl_shapes_offer_example(graph->shapes, block->shape, id);
}

#endif
