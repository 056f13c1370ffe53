/* heap_graph.h - the collector's own heap, marked and standing still, as a block graph.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_HEAP_GRAPH_H
#define GL_HEAP_GRAPH_H

#include "scan/heap/heap.h"
#include "scan/report/block_graph.h"

struct gl_heap_graph {
    struct gl_block_graph graph;
    const struct gl_heap *heap;
    uint32_t *first_ids;    /* by the first chunk of a span */
    struct gl_id_run *runs; /* from ids back to spans */
};

/* `shapes` may be NULL. Fails without memory, or with too many slots. */
bool gl_heap_graph_init(struct gl_heap_graph *graph, const struct gl_heap *heap,
                        struct gl_shapes *shapes);

#endif
