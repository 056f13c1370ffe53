/* An arena is a lock and flags; fast bins, up to 2.42; and then, alike in every version, the fields
 * below, whose offsets count from `top`. An empty bin points to itself as if it were a chunk, and
 * the last bin is always empty. */
#include "tools/outside/glibc_heap.h"

enum {
    BINS = 16,
    BIN_COUNT = 127,
    LAST_BIN = BINS + (BIN_COUNT - 1) * 16,
    NEXT_ARENA = 2064,
    THREAD_COUNT = 2080, /* since 2.23, and in some distributions before; else system_mem */
};
enum { NOT_CONTIGUOUS = 2, ARENAS_MAX = 1 << 14, HEAPS_MAX = 1 << 20 };
enum { LARGEST_TOP_OFFSET = 96, LEAST_SYSTEM_BYTES = 4096 };

/* The header of the other arenas' memory, which is aligned to its largest size. */
enum { HEAP_ARENA = 0, HEAP_PREVIOUS = 8, HEAP_SIZE = 16, HEAP_USABLE = 24, HEAP_HEADER_MAX = 64 };

static bool has_bins(struct target *target, uintptr_t top_at)
{
    for (uintptr_t bin = top_at + LAST_BIN; bin >= top_at + BINS; bin -= 16) {
        uint64_t first = target_word(target, bin);
        uint64_t last = target_word(target, bin + 8);
        bool is_empty = first == bin - CHUNK_HEADER && last == first;
        if (!is_empty && (bin == top_at + LAST_BIN || first == 0 || last == 0))
            return false;
    }
    return true;
}

/* The ring of arenas leads back to the start of the main one, which gives the offset of `top`. */
static bool follow_ring(struct glibc *glibc, uintptr_t main_top_at, size_t top_offset)
{
    struct target *target = glibc->target;
    uintptr_t first = main_top_at - top_offset;
    uintptr_t arena = first;
    glibc->arenas.count = 0;
    do {
        if (glibc->arenas.count == ARENAS_MAX || arena % 8 != 0 ||
            !has_bins(target, arena + top_offset))
            return false;
        APPEND(glibc->arenas, (struct arena_state){arena, target_word(target, arena + top_offset)});
        arena = target_word(target, arena + top_offset + NEXT_ARENA);
    } while (arena != first);
    glibc->top_offset = top_offset;
    return true;
}

static bool is_main_arena(struct glibc *glibc, uintptr_t top_at)
{
    if (!has_bins(glibc->target, top_at))
        return false;
    for (size_t offset = 8; offset <= LARGEST_TOP_OFFSET; offset += 8)
        if (follow_ring(glibc, top_at, offset))
            return true;
    glibc->arenas.count = 0;
    return false;
}

struct arena_search {
    struct glibc *glibc;
    uintptr_t top_at;
    unsigned tries;
};

static void seek_arena(void *context, struct gl_range range)
{
    enum { TRIES = 16 }; /* each may follow a long ring */
    struct arena_search *search = context;
    struct target *target = search->glibc->target;
    for (uintptr_t at = range.start; search->top_at == 0 && at < range.end; at += 8) {
        if (target_word(target, at) != at - CHUNK_HEADER ||
            target_word(target, at + 16) == at) /* another empty bin follows */
            continue;
        if (has_bins(target, at - LAST_BIN) && search->tries++ < TRIES &&
            is_main_arena(search->glibc, at - LAST_BIN))
            search->top_at = at - LAST_BIN;
    }
}

static void add_stretch(struct glibc *glibc, struct stretch stretch, uintptr_t zone_end)
{
    APPEND(glibc->stretches, stretch);
    APPEND(glibc->layout->zones, (struct zone){{stretch.range.start, zone_end}, 0});
}

/* Only with huge pages is the alignment not the first. */
static uintptr_t heap_of(struct target *target, const struct arena_state *arena)
{
    static const size_t alignments[] = {64 * GL_MIB, 8 * GL_MIB, 4096 * GL_MIB};
    for (size_t i = 0; i < GL_COUNT(alignments); i++) {
        uintptr_t heap = gl_align_down(arena->top, alignments[i]);
        if (target_word(target, heap + HEAP_ARENA) == arena->address &&
            arena->top - heap < target_word(target, heap + HEAP_SIZE))
            return heap;
    }
    return 0;
}

static bool add_heaps(struct glibc *glibc, const struct arena_state *arena)
{
    struct target *target = glibc->target;
    size_t header = arena->address % GL_PAGE; /* the first heap has the arena after its header */
    uintptr_t top = arena->top;
    uintptr_t heap = heap_of(target, arena);
    if (heap == 0 || header > HEAP_HEADER_MAX || top % CELL_ALIGNMENT != 0)
        return glibc_damaged(glibc, "the top of an arena is in none of its heaps", arena->address);
    for (; heap != 0; heap = target_word(target, heap + HEAP_PREVIOUS), top = 0) {
        struct gl_range range = gl_range_at(heap, target_word(target, heap + HEAP_SIZE));
        uintptr_t usable = gl_range_at(heap, target_word(target, heap + HEAP_USABLE)).end;
        bool is_first = heap + header == arena->address;
        if (heap % GL_MIB != 0 || range.end % GL_PAGE != 0 || range.end == heap ||
            target_word(target, heap + HEAP_ARENA) != arena->address ||
            is_first != (target_word(target, heap + HEAP_PREVIOUS) == 0) ||
            range.end >= ADDRESS_LIMIT || target_mapping_at(target, range.end - 1) == NULL ||
            glibc->stretches.count == HEAPS_MAX)
            return glibc_damaged(glibc, "a heap has a wrong header", heap);
        uintptr_t first = heap + header + (is_first ? glibc->arena_size : 0);
        add_stretch(
            glibc, (struct stretch){range, gl_align_up(first, CELL_ALIGNMENT), top, IN_OTHER_ARENA},
            gl_max(range.end, gl_align_down(gl_min(usable, ADDRESS_LIMIT), GL_PAGE)));
    }
    return true;
}

bool glibc_find_arenas(struct glibc *glibc)
{
    struct target *target = glibc->target;
    struct arena_search search = {.glibc = glibc};
    target_each_written(target, glibc->module->range, seek_arena, &search);
    if (search.top_at == 0)
        return false;
    uintptr_t bytes_at = search.top_at + THREAD_COUNT;
    uint64_t count = target_word(target, bytes_at);
    if (count < LEAST_SYSTEM_BYTES ||
        target_word(target, bytes_at + 8) % GL_PAGE != count % GL_PAGE)
        bytes_at += 8;
    uintptr_t start = glibc->arenas.items[0].address;
    glibc->main_bytes = target_word(target, bytes_at);
    glibc->arena_size = bytes_at + 16 - start;
    glibc->scattered = target_word(target, start) >> 32 & NOT_CONTIGUOUS;
    glibc->layout->allocator_state = gl_range_at(start, glibc->arena_size);
    APPEND(glibc->layout->zones, (struct zone){glibc->layout->allocator_state, 0});
    if (glibc->main_bytes == 0 && glibc->arenas.count == 1) {
        glibc->arenas.count = 0; /* set up, but never used */
        return false;
    }
    for (size_t i = 1; i < glibc->arenas.count; i++)
        if (!add_heaps(glibc, &glibc->arenas.items[i]))
            return false;
    return true;
}
