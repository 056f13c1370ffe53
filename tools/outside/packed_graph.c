/* A block's record is the number of its kind and then its edges, each as the distance from the last
 * one's target, all in base 128. A line has the marks of some blocks and the lengths of their
 * records, so following an edge misses the cache twice. Edges that a length of one byte cannot
 * cover are kept apart, and the record says where. */
#include "tools/outside/packed_graph.h"

#include "tools/io/terminal.h"

#include <emmintrin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LINE_BLOCKS = 28, NUMBER_BYTES_MAX = 10, INLINE_EDGE_BYTES = UINT8_MAX - NUMBER_BYTES_MAX };
enum { SIGNPOST_BLOCKS = 512, DISTANT_EDGE = 1 << 16 };
enum { NO_BLOCK = GL_MARK_VALUES + 1 };      /* the mark of a free cell, which is in no set */
enum { EDGES_APART = 1, EDGE_AT_START = 1 }; /* the low bits of a kind's number, and of an edge */
#define HUGE_PAGE (2 * GL_MIB)

struct packed_line {
    uint64_t first_record;
    uint8_t lengths[LINE_BLOCKS];
    _Atomic uint8_t marks[LINE_BLOCKS];
};

struct block_kind {
    size_t size;
    uint32_t shape;
    struct gl_sample sample;
};

/* Moving a mapping copies nothing, and huge pages spare the walk most of its misses. */
static void *remap(void *old, size_t old_size, size_t size)
{
    void *memory = old != NULL ? mremap(old, old_size, size, MREMAP_MAYMOVE)
                               : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory();
    if (size > 4 * HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

GL_INLINE uint8_t *room_in(struct byte_stream *stream, size_t size)
{
    if (GL_UNLIKELY(stream->size + size > stream->capacity)) {
        size_t capacity = gl_max(2 * stream->capacity, HUGE_PAGE);
        stream->bytes = remap(stream->bytes, stream->capacity, capacity);
        stream->capacity = capacity;
    }
    return stream->bytes + stream->size;
}

GL_INLINE void put_number(struct byte_stream *stream, uint64_t number)
{
    uint8_t *at = room_in(stream, NUMBER_BYTES_MAX);
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    stream->size = (size_t)(at - stream->bytes);
}

GL_INLINE uint64_t take_number(const uint8_t **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* ---- Building ---- */

static void end_record(struct packed_graph *graph, size_t length)
{
    struct packed_line *line = &graph->lines[graph->next_id / LINE_BLOCKS];
    if (graph->next_id % LINE_BLOCKS == 0)
        line->first_record = graph->records.size - length;
    line->lengths[graph->next_id % LINE_BLOCKS] = (uint8_t)length;
    graph->signposts[graph->next_id / SIGNPOST_BLOCKS + 1] = graph->records.size;
    graph->last_target = ++graph->next_id;
    graph->first_edge = graph->long_records.size;
}

void packed_graph_add_free(struct packed_graph *graph)
{
    gl_store_relaxed(
        &graph->lines[graph->next_id / LINE_BLOCKS].marks[graph->next_id % LINE_BLOCKS], NO_BLOCK);
    end_record(graph, 0);
}

void packed_graph_add_edge(struct packed_graph *graph, uint32_t target, bool at_start)
{
    int64_t distance = (int64_t)target - graph->last_target;
    uint64_t folded = distance < 0 ? 2 * (uint64_t)-distance - 1 : 2 * (uint64_t)distance;
    put_number(&graph->long_records, folded << 1 | at_start);
    graph->last_target = target;
}

GL_INLINE size_t kind_number(struct packed_graph *graph, struct block_kind kind)
{
    struct gl_key key = {kind.size + 1, kind.shape};
    if (kind.sample.counted) /* then it has no shape */
        memcpy(&key.second, &kind.sample, sizeof key.second);
    struct kind_entry *recent = &graph->recent_kinds[(gl_hash_mix(key.first + key.second) >> 48) %
                                                     GL_COUNT(graph->recent_kinds)];
    if (GL_LIKELY(recent->key.first == key.first && recent->key.second == key.second))
        return recent->number - 1;
    struct kind_entry *entry = must(gl_table_add(&graph->kinds_by_key, key));
    if (entry->number == 0) {
        APPEND(graph->kinds, kind);
        entry->number = graph->kinds.count;
    }
    *recent = *entry;
    return entry->number - 1;
}

void packed_graph_add_block(struct packed_graph *graph, size_t size, uint32_t shape,
                            struct gl_sample sample)
{
    struct byte_stream *records = &graph->records;
    size_t start = records->size;
    size_t edge_bytes = graph->long_records.size - graph->first_edge;
    bool apart = edge_bytes > INLINE_EDGE_BYTES;
    put_number(records, kind_number(graph, (struct block_kind){size, shape, sample}) << 1 | apart);
    if (apart) {
        put_number(records, graph->first_edge);
        put_number(records, edge_bytes);
    } else if (edge_bytes > 0) {
        memcpy(room_in(records, edge_bytes), graph->long_records.bytes + graph->first_edge,
               edge_bytes);
        records->size += edge_bytes;
        graph->long_records.size = graph->first_edge;
    }
    end_record(graph, records->size - start);
}

/* ---- As a block graph ---- */

GL_INLINE const struct packed_graph *self_of(const struct gl_block_graph *graph)
{
    return (const struct packed_graph *)graph;
}

GL_INLINE struct gl_node node_of(const struct packed_graph *self, uint32_t id)
{
    return (struct gl_node){&self->lines[id / LINE_BLOCKS].marks[id % LINE_BLOCKS], id, false};
}

GL_INLINE const uint8_t *record_of(const struct packed_graph *self, uint32_t id)
{
    static const uint8_t masks[2 * sizeof(__m128i) + LINE_BLOCKS] = {[0 ... LINE_BLOCKS - 1] =
                                                                         0xff};
    const struct packed_line *line = &self->lines[id / LINE_BLOCKS];
    const __m128i *lengths = (const __m128i *)line->lengths;
    const __m128i *before = (const __m128i *)(masks + LINE_BLOCKS - id % LINE_BLOCKS);
    __m128i sums = _mm_setzero_si128();
    for (size_t i = 0; i < 2; i++)
        sums += _mm_sad_epu8(_mm_loadu_si128(lengths + i) & _mm_loadu_si128(before + i),
                             _mm_setzero_si128());
    return self->records.bytes + line->first_record + sums[0] + sums[1];
}

static struct gl_node node(const struct gl_block_graph *graph, uint32_t id)
{
    return node_of(self_of(graph), id);
}

GL_INLINE const struct block_kind *kind_of(const struct packed_graph *self, const uint8_t *record)
{
    return &self->kinds.items[take_number(&record) >> 1];
}

static void describe(const struct gl_block_graph *graph, uint32_t id, struct gl_alike *block)
{
    const struct block_kind *kind = kind_of(self_of(graph), record_of(self_of(graph), id));
    *block = (struct gl_alike){.class = gl_class_of(kind->size - 1),
                               .shape = kind->shape,
                               .slot_size = kind->size,
                               .sample = kind->sample.counted ? &kind->sample : NULL,
                               .count = 1};
}

static void prefetch(const struct gl_block_graph *graph, uint32_t id)
{
    __builtin_prefetch(record_of(self_of(graph), id));
}

GL_INLINE bool offer(struct gl_node node, const struct gl_node_visit *to)
{
    bool wanted = to->marks & GL_MARKS(gl_node_mark(node));
    if (wanted)
        to->visit(to->context, node);
    return wanted;
}

static void each_block(const struct gl_block_graph *graph, const struct gl_node_visit *to,
                       struct gl_amount *others)
{
    const struct packed_graph *self = self_of(graph);
    const uint8_t *record = self->records.bytes;
    uint32_t id = 0;
    for (struct packed_line *line = self->lines; id < graph->id_limit; line++) {
        for (size_t i = 0; i < LINE_BLOCKS && id < graph->id_limit; record += line->lengths[i++]) {
            struct gl_node block = {&line->marks[i], id++, false};
            if (offer(block, to) || others == NULL || gl_node_mark(block) == NO_BLOCK)
                continue;
            const struct block_kind *kind = kind_of(self, record);
            others->bytes +=
                kind->sample.counted ? gl_sample_request_in(kind->size, kind->sample) : kind->size;
            others->blocks++;
        }
    }
}

/* Along a list, nothing else overlaps the miss for a block's line with that for its record. */
GL_INLINE void prefetch_by_guess(const struct packed_graph *self, uint32_t id)
{
    const size_t *signpost = &self->signposts[id / SIGNPOST_BLOCKS];
    const uint8_t *guess = self->records.bytes + signpost[0] +
                           (signpost[1] - signpost[0]) * (id % SIGNPOST_BLOCKS) / SIGNPOST_BLOCKS;
    __builtin_prefetch((const void *)((uintptr_t)guess - 24));
    __builtin_prefetch((const void *)((uintptr_t)guess + 32));
}

GL_INLINE void visit_targets(const struct packed_graph *self, uint32_t id,
                             const struct gl_node_visit *to)
{
    const uint8_t *at = record_of(self, id);
    const uint8_t *end = at + self->lines[id / LINE_BLOCKS].lengths[id % LINE_BLOCKS];
    if (take_number(&at) & EDGES_APART) {
        const uint8_t *edges = self->long_records.bytes + take_number(&at);
        end = edges + take_number(&at);
        at = edges;
    }
    while (at < end) {
        uint64_t edge = take_number(&at);
        id += (uint32_t)(edge >> 2 ^ -(edge >> 1 & 1));
        if (edge >= DISTANT_EDGE)
            prefetch_by_guess(self, id);
        struct gl_node target = node_of(self, id);
        target.at_start = edge & EDGE_AT_START;
        offer(target, to);
    }
}

static void each_target(const struct gl_block_graph *graph, uint32_t id,
                        const struct gl_node_visit *to)
{
    visit_targets(self_of(graph), id, to);
}

static void each_kept_by(const struct gl_block_graph *graph, uintptr_t id,
                         const struct gl_node_visit *to)
{
    offer(node_of(self_of(graph), (uint32_t)id), to);
}

static void count_parked(const struct gl_block_graph *graph, struct gl_groups *leaks)
{
    const struct gl_groups *parked = self_of(graph)->parked;
    for (size_t i = 0; i < parked->list.count; i++)
        gl_groups_add(leaks, gl_groups_at(parked, i));
}

void packed_graph_init(struct packed_graph *graph, size_t cells, uint8_t mark,
                       struct gl_shapes *shapes, const struct gl_groups *parked)
{
    size_t lines = cells / LINE_BLOCKS + 1;
    *graph = (struct packed_graph){
        .graph = {cells, shapes, node, describe, prefetch, each_block, each_target, each_kept_by,
                  count_parked},
        .parked = parked,
        .lines = remap(NULL, 0, gl_align_up(lines * sizeof *graph->lines, HUGE_PAGE)),
        .signposts = must(calloc(cells / SIGNPOST_BLOCKS + 2, sizeof *graph->signposts)),
        .kinds_by_key.item_size = sizeof(struct kind_entry),
    };
    for (size_t i = 0; i < lines; i++)
        memset((void *)graph->lines[i].marks, mark, LINE_BLOCKS);
}

/* ---- Marking ---- */

struct queue {
    const struct packed_graph *graph;
    uint32_t *ids;
    size_t count;
};

static void grey(void *context, struct gl_node node)
{
    struct queue *queue = context;
    gl_node_set_mark(node, GL_MARKED);
    queue->ids[queue->count++] = node.id;
}

static void grey_root(void *context, const struct gl_root *root, uintptr_t at, uintptr_t id)
{
    (void)root, (void)at;
    const struct queue *queue = context;
    each_kept_by(&queue->graph->graph, id,
                 &(struct gl_node_visit){GL_MARKS(GL_UNMARKED), grey, context});
}

void packed_graph_mark(struct packed_graph *graph, gl_root_source *roots, void *source)
{
    enum { LOOK_AHEAD = 8 };
    size_t size = gl_align_up((graph->graph.id_limit + 1) * sizeof(uint32_t), HUGE_PAGE);
    struct queue queue = {graph, remap(NULL, 0, size), 0};
    roots(source, grey_root, &queue);
    for (size_t next = 0; next < queue.count; next++) {
        if (next + 2 * LOOK_AHEAD < queue.count)
            __builtin_prefetch(&graph->lines[queue.ids[next + 2 * LOOK_AHEAD] / LINE_BLOCKS]);
        if (next + LOOK_AHEAD < queue.count)
            prefetch(&graph->graph, queue.ids[next + LOOK_AHEAD]);
        visit_targets(graph, queue.ids[next],
                      &(struct gl_node_visit){GL_MARKS(GL_UNMARKED), grey, &queue});
    }
    munmap(queue.ids, size);
}
