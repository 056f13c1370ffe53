/* packed_graph.h - a target's blocks and pointers without their contents, in a few bytes for each.
 *
 * A block's id is that of its cell. A source of roots gives such an id in place of an address. */
#ifndef TOOLS_OUTSIDE_PACKED_GRAPH_H
#define TOOLS_OUTSIDE_PACKED_GRAPH_H

#include "scan/report/block_graph.h"
#include "scan/report/holders.h"
#include "tools/outside/target.h"

struct byte_stream {
    uint8_t *bytes;
    size_t size, capacity;
};

struct kind_entry {
    struct gl_key key;
    size_t number; /* plus 1 */
};

struct packed_graph {
    struct gl_block_graph graph;
    const struct gl_groups *parked;

    struct packed_line *lines;
    struct byte_stream records, long_records;
    size_t *signposts; /* where the record of every so many blocks starts */
    LIST(struct block_kind) kinds;
    struct gl_table kinds_by_key;
    struct kind_entry recent_kinds[64];

    /* For the block that is being added. */
    uint32_t next_id, last_target;
    size_t first_edge;
};

/* Every block starts with `mark`. `graph` stays where it is. */
void packed_graph_init(struct packed_graph *graph, size_t cells, uint8_t mark,
                       struct gl_shapes *shapes, const struct gl_groups *parked);

/* Each cell is added in turn: a free one at once, and a block after its edges. */
void packed_graph_add_free(struct packed_graph *graph);
void packed_graph_add_edge(struct packed_graph *graph, uint32_t target, bool at_start);
void packed_graph_add_block(struct packed_graph *graph, size_t size, uint32_t shape,
                            struct gl_sample sample);

/* Gives GL_MARKED to the GL_UNMARKED blocks that a source of roots reaches. */
void packed_graph_mark(struct packed_graph *graph, gl_root_source *roots, void *source);

#endif
