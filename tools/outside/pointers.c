#include "tools/outside/pointers.h"

#include "scan/mark/words.h"
#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

#define LOWEST_DISTINCT_ADDRESS ((uintptr_t)1 << 40)
#define DEEPEST_TAGGED_POINTER (64 * GL_KIB)
enum { POINTER_GUARD_OFFSET = 0x30 }; /* in a thread's control block */

struct scanner {
    struct target *target;
    const struct cells *cells;
    struct window *window;
    uintptr_t guard, read_ahead_limit;
    uint32_t scanned, last_target;

    /* Pointers become edges of this, or else words of the last root. */
    struct packed_graph *graph;
    struct root_words *roots;
    struct gl_root root;
    bool root_is_listed;
    uint8_t *rooted; /* two bits for each block: a global or the kernel has it; another root has */
};

static void add_root_word(struct scanner *scanner, uintptr_t at, uint32_t block)
{
    unsigned kind = scanner->root.kind == GL_ROOT_DATA || scanner->root.kind == GL_ROOT_KERNEL;
    uint8_t bit = (uint8_t)(1U << (block % 4 * 2 + kind));
    if (scanner->rooted[block / 4] & bit)
        return;
    scanner->rooted[block / 4] |= bit;
    if (!scanner->root_is_listed)
        APPEND(scanner->roots->roots, scanner->root);
    scanner->root_is_listed = true;
    APPEND(scanner->roots->words,
           (struct root_word){at, block, (uint32_t)scanner->roots->roots.count - 1});
}

/* No search follows an edge to a free cell, and asking here would miss the cache. */
GL_INLINE void add_pointer(struct scanner *scanner, uintptr_t at, uint32_t block, bool at_start)
{
    if (block == NO_CELL)
        return;
    if (scanner->graph != NULL)
        packed_graph_add_edge(scanner->graph, block, at_start);
    else
        add_root_word(scanner, at, block);
}

/* An address just before a block keeps that too, as in the library. Not so if it is found in the
 * block that ends there, or after another pointer to that: then it is a bound, and the next block
 * is only a neighbour. */
static void follow(struct scanner *scanner, uintptr_t at, uintptr_t address)
{
    bool at_start = false;
    uint32_t block = cells_find(scanner->cells, address, &at_start);
    if (block != NO_CELL &&
        (block == scanner->scanned || (block == scanner->last_target && !at_start)))
        return;
    scanner->last_target = block;
    add_pointer(scanner, at, block, at_start);
    if (address % CELL_ALIGNMENT < CELL_ALIGNMENT - GL_REACH_BACK)
        return;
    block = cells_find(scanner->cells, gl_align_up(address, CELL_ALIGNMENT), &at_start);
    if (at_start)
        add_pointer(scanner, at, block, false);
}

GL_INLINE void follow_if_distinct(struct scanner *scanner, uintptr_t at, uintptr_t address)
{
    if (GL_UNLIKELY(address - LOWEST_DISTINCT_ADDRESS < ADDRESS_LIMIT - LOWEST_DISTINCT_ADDRESS) &&
        scanner->cells->occupied[address >> SECTOR_SHIFT])
        follow(scanner, at, address);
}

/* With any top bits allowed, a few hundred MiB of random bytes would point into every large block.
 */
GL_INLINE bool is_deep_in_block(const struct scanner *scanner, uintptr_t address)
{
    bool at_start = false;
    uint32_t block = cells_may_have(scanner->cells, address)
                         ? cells_find(scanner->cells, address, &at_start)
                         : NO_CELL;
    return block != NO_CELL &&
           block == cells_find(scanner->cells, address - DEEPEST_TAGGED_POINTER, &at_start);
}

/* The set of a word's bytes that are zero, as their top bits. */
GL_INLINE uint64_t zero_bytes(uint64_t word)
{
    return ~(((word & gl_bytes_of(0x7f)) + gl_bytes_of(0x7f)) | word) & gl_bytes_of(0x80);
}

/* A distinct address ends with a byte that is not zero, and two that are. */
GL_INLINE void scan_unaligned(struct scanner *scanner, uintptr_t at, uint64_t word, uint64_t next)
{
    uint64_t low = zero_bytes(word);
    uint64_t high = zero_bytes(next);
    uint64_t ends = high & (high << 8 | low >> 56) & ~(high << 16 | low >> 48);
    for (ends &= UINT64_MAX >> 8; ends != 0; ends &= ends - 1) {
        unsigned shift = (unsigned)__builtin_ctzl(ends) + 1;
        follow_if_distinct(scanner, at + shift / 8, word >> shift | next << (64 - shift));
    }
}

/* Finding the cell of a distant address misses the cache. */
GL_INLINE void prefetch_ahead(const struct scanner *scanner, uintptr_t at)
{
    enum { AHEAD = 256 };
    const struct window *window = scanner->window;
    uint64_t word = 0;
    if (!gl_range_has(window->range, at) || at + AHEAD + sizeof word > window->range.end)
        return;
    memcpy(&word, window->bytes + (at + AHEAD - window->range.start), sizeof word);
    if (cells_may_have(scanner->cells, word) && word - at + GL_MIB > 2 * GL_MIB)
        cells_prefetch(scanner->cells, word);
}

/* `bytes` has `size` bytes and, with `goes_on`, a word more. */
GL_INLINE void scan_words(struct scanner *scanner, uintptr_t address, const char *bytes,
                          size_t size, bool goes_on)
{
    for (size_t at = 0; at + 8 <= size; at += 8) {
        uint64_t word = 0;
        uint64_t next = 0;
        memcpy(&word, bytes + at, sizeof word);
        prefetch_ahead(scanner, address + at);
        if (word == 0)
            continue;
        if (cells_may_have(scanner->cells, word)) {
            follow(scanner, address + at, word);
            if (word >= LOWEST_DISTINCT_ADDRESS)
                continue;
        } else if (word >= ADDRESS_LIMIT) {
            if (!is_deep_in_block(scanner, word & GL_ADDRESS_MASK))
                follow_if_distinct(scanner, address + at, word & GL_ADDRESS_MASK);
            uintptr_t unscrambled = gl_cpu_unscramble(word, scanner->guard);
            if (cells_may_have(scanner->cells, unscrambled))
                follow(scanner, address + at, unscrambled);
        }
        if (at + 16 <= size || goes_on) {
            memcpy(&next, bytes + at + 8, sizeof next);
            scan_unaligned(scanner, address + at, word, next);
        }
    }
}

static void scan_range(void *context, struct gl_range range)
{
    struct scanner *scanner = context;
    uintptr_t limit = gl_max(range.end, scanner->read_ahead_limit);
    for (uintptr_t at = range.start; at < range.end; at += WINDOW_PIECE) {
        size_t size = gl_min(range.end - at, WINDOW_PIECE);
        bool goes_on = at + size + 8 <= range.end;
        scan_words(scanner, at, window_at(scanner->window, at, size + (goes_on ? 8 : 0), limit),
                   size, goes_on);
    }
}

static void add_cell(void *context, uint32_t id, struct gl_range block, uintptr_t run_end)
{
    struct scanner *scanner = context;
    const struct cells *cells = scanner->cells;
    if (cells_is_free(cells, id)) {
        packed_graph_add_free(scanner->graph);
        return;
    }
    size_t size = block.end - block.start;
    struct gl_shapes *shapes = scanner->graph->graph.shapes;
    uint32_t shape = GL_NO_STACK;
    if (shapes != NULL)
        shape = gl_shapes_infer(
            shapes, window_at(scanner->window, block.start, gl_min(size, GL_SHAPE_PREFIX), run_end),
            size);
    scanner->last_target = NO_CELL;
    scanner->scanned = id;
    scanner->read_ahead_limit = run_end;
    if (size <= GL_PAGE)
        scan_range(scanner, block);
    else
        target_each_written(scanner->target, block, scan_range, scanner);
    packed_graph_add_block(scanner->graph, size, shape,
                           cells->samples.count > 0 ? cells->samples.items[id]
                                                    : (struct gl_sample){0});
}

/* ---- Roots ---- */

static void begin_root(struct scanner *scanner, struct gl_root root)
{
    scanner->root = root;
    scanner->root_is_listed = false;
    scanner->last_target = NO_CELL;
}

static void scan_root(void *context, struct gl_range range, const struct mapping *mapping,
                      const struct zone *zone)
{
    struct scanner *scanner = context;
    range.start = gl_align_up(range.start, 8);
    while (range.start < range.end) { /* a module's bss may share a mapping with what follows */
        const struct module_segment *segment = FIRST_FROM(scanner->target->segments, range.start);
        bool is_data = segment != NULL && segment->range.start <= range.start;
        struct gl_range part = {range.start,
                                is_data ? gl_min(range.end, segment->range.end) : range.end};
        enum gl_root_kind kind = is_data ? GL_ROOT_DATA : GL_ROOT_MAPPING;
        begin_root(scanner, (struct gl_root){.kind = zone != NULL ? GL_ROOT_STACK : kind,
                                             .mapping = mapping->range,
                                             .key = zone != NULL ? zone->thread : -1});
        scan_range(scanner, part);
        range.start = part.end;
    }
}

static void scan_loose_word(struct scanner *scanner, uint64_t word)
{
    scanner->last_target = NO_CELL;
    scan_words(scanner, 0, (const char *)&word, sizeof word, false);
}

/* Vector registers do not outlive a call, so in a system call they have only what is stale. */
static void scan_registers(struct scanner *scanner, const struct thread *thread)
{
    uint64_t words[sizeof thread->registers / 8];
    memcpy(words, &thread->registers, sizeof words);
    begin_root(scanner, (struct gl_root){.kind = GL_ROOT_REGISTERS, .key = thread->id});
    for (size_t i = 0; i < GL_COUNT(words); i++)
        scan_loose_word(scanner, words[i]);
    for (size_t i = 0; i < GL_COUNT(thread->vector_state) && !thread_is_in_call(&thread->registers);
         i++)
        scan_loose_word(scanner, thread->vector_state[i]);
}

void pointers_find(struct target *target, struct heap_layout *layout, struct packed_graph *graph,
                   struct root_words *roots)
{
    struct scanner scanner = {.target = target,
                              .cells = layout->cells,
                              .window = window_new(target),
                              .graph = graph,
                              .roots = roots,
                              .rooted = must(calloc(layout->cells->count / 4 + 1, 1))};
    if (target->threads.count > 0)
        scanner.guard =
            target_word(target, target->threads.items[0].registers.fs_base + POINTER_GUARD_OFFSET);
    cells_each(layout->cells, add_cell, &scanner);
    scanner.graph = NULL;
    scanner.scanned = NO_CELL;
    scanner.read_ahead_limit = 0;
    heap_layout_each_root(layout, target, scan_root, &scanner);
    FOR_EACH (held, target->kernel_words) {
        begin_root(&scanner,
                   (struct gl_root){.kind = GL_ROOT_KERNEL, .what = held->what, .key = held->key});
        scan_loose_word(&scanner, held->word);
    }
    FOR_EACH (thread, target->threads)
        scan_registers(&scanner, thread);
    FOR_EACH (block, layout->in_hand) {
        if (scanner.root.key != block->thread)
            begin_root(&scanner, (struct gl_root){.kind = GL_ROOT_REGISTERS, .key = block->thread});
        add_root_word(&scanner, 0, block->id);
    }
    free(scanner.rooted);
    free(scanner.window);
}

void root_words_visit(void *source, gl_root_visitor *visit, void *context)
{
    const struct root_words *roots = source;
    FOR_EACH (word, roots->words)
        visit(context, &roots->roots.items[word->root], word->at, word->block);
}
