/* A chunk's flag says whether the one before it is in use. A stretch of an arena ends with the top
 * chunk or, once the arena has moved on, with chunks too small to be real. */
#include "tools/outside/glibc_heap.h"

#include <stdlib.h>
#include <string.h>

enum { FENCE = 16, PARAMETER_WORDS = 3 };

struct header {
    uint64_t previous_size, head;
};

struct walk {
    struct glibc *glibc;
    struct window *window;
    size_t probe_budget; /* in chunks */
    uint64_t main_bytes, mapped_bytes;
    uintptr_t claimed_until;
};

GL_INLINE struct header header_at(struct walk *walk, uintptr_t chunk, uintptr_t limit)
{
    struct header header;
    memcpy(&header, window_at(walk->window, chunk, sizeof header, limit), sizeof header);
    return header;
}

GL_INLINE size_t size_of(struct header header)
{
    return header.head & ~(uint64_t)CHUNK_FLAGS;
}

GL_INLINE bool is_sound(struct header header, size_t room, bool in_main_arena)
{
    size_t size = size_of(header);
    return size >= FENCE && size <= room && size % CELL_ALIGNMENT == 0 &&
           (header.head & (IS_MAPPED | (in_main_arena ? NOT_MAIN_ARENA : 0))) == 0;
}

/* ---- Finding the main arena's memory, and mapped chunks ---- */

static void add_stretch(struct walk *walk, struct stretch stretch)
{
    APPEND(walk->glibc->stretches, stretch);
    walk->claimed_until = stretch.range.end;
}

static struct header peek(const struct walk *walk, uintptr_t chunk)
{
    struct target *target = walk->glibc->target;
    return (struct header){target_word(target, chunk), target_word(target, chunk + 8)};
}

/* Adds the stretch of the main arena that starts at `first`, if sound chunks lead to its end. */
static bool probe_stretch(struct walk *walk, uintptr_t first, uintptr_t limit)
{
    uintptr_t top = walk->glibc->arenas.items[0].top;
    size_t previous_size = 0;
    for (uintptr_t chunk = first; walk->probe_budget > 0 && chunk < limit; chunk += previous_size) {
        walk->probe_budget--;
        struct header header = peek(walk, chunk);
        if (!is_sound(header, limit - chunk, true) ||
            (!(header.head & PREVIOUS_IN_USE) &&
             (chunk == first || header.previous_size != previous_size)))
            return false;
        previous_size = size_of(header);
        if (chunk != top && previous_size != FENCE)
            continue;
        if (chunk != top && peek(walk, chunk + FENCE).head != (FENCE | PREVIOUS_IN_USE))
            return false;
        uintptr_t end = gl_align_up(chunk + previous_size, GL_PAGE);
        walk->main_bytes += end - first;
        add_stretch(walk,
                    (struct stretch){{first, end}, first, chunk == top ? top : 0, IN_MAIN_ARENA});
        return true;
    }
    return false;
}

struct start_search {
    struct walk *walk;
    struct gl_range within;
    uintptr_t start;
};

/* Among malloc's parameters is where its memory starts: system_mem before the end of a page. */
static void seek_start(void *context, struct gl_range range)
{
    struct start_search *search = context;
    struct glibc *glibc = search->walk->glibc;
    uintptr_t top = glibc->arenas.items[0].top;
    for (uintptr_t at = range.start; at < range.end; at += 8) {
        uintptr_t word = target_word(glibc->target, at);
        if (!gl_range_has(search->within, word) || word > top || word >= search->start ||
            gl_range_has(glibc->layout->allocator_state, at) ||
            (word + glibc->main_bytes) % GL_PAGE != 0 || top - word >= glibc->main_bytes)
            continue;
        struct header header = peek(search->walk, gl_align_up(word, CELL_ALIGNMENT));
        if (header.head & PREVIOUS_IN_USE && is_sound(header, ADDRESS_LIMIT, true)) {
            search->start = word;
            glibc->start_word = at;
        }
    }
}

static bool add_main_stretch(struct walk *walk)
{
    struct glibc *glibc = walk->glibc;
    uintptr_t top = glibc->arenas.items[0].top;
    struct start_search search = {walk, target_writable_round(glibc->target, top), ADDRESS_LIMIT};
    target_each_written(glibc->target, glibc->module->range, seek_start, &search);
    if (glibc->start_word == 0 || top % CELL_ALIGNMENT != 0)
        return glibc_damaged(glibc,
                             "the start of the main arena's memory is unknown, below its top", top);
    uintptr_t first = gl_align_up(search.start, CELL_ALIGNMENT);
    struct gl_range range = {first, gl_range_at(search.start, glibc->main_bytes).end};
    range.end = gl_min(range.end, ADDRESS_LIMIT - GL_PAGE);
    add_stretch(walk, (struct stretch){range, first, top, IN_MAIN_ARENA});
    return true;
}

/* The size of the mapping, if this is the header of a mapped chunk `offset` bytes into it; or 0.
 * Since 2.43 the size leaves out the last 16 bytes, and the first word may have a flag. */
static size_t mapped_size(struct header header, size_t offset)
{
    if ((header.previous_size & ~UINT64_C(1)) != offset ||
        (header.head & CHUNK_FLAGS) != IS_MAPPED || size_of(header) == 0 ||
        size_of(header) >= ADDRESS_LIMIT)
        return 0;
    size_t end = offset + size_of(header);
    size_t size = gl_align_up(end, GL_PAGE);
    return size == end || size == end + CHUNK_HEADER ? size : 0;
}

/* A chunk that was aligned has a second header, and realloc updates only that. It lies just before
 * a power of two within the first page, or else ends a page, with nothing written before it. */
static size_t current_mapped_size(struct walk *walk, uintptr_t page, size_t first_size)
{
    struct target *target = walk->glibc->target;
    for (size_t block = 2 * CHUNK_HEADER; block < first_size;) {
        size_t size = mapped_size(peek(walk, page + block - CHUNK_HEADER), block - CHUNK_HEADER);
        if (size != 0)
            return size;
        if (block < GL_PAGE) {
            block *= 2;
            continue;
        }
        const struct extent *next = FIRST_FROM(target->extents, page + block);
        if (next == NULL)
            break;
        uintptr_t written = gl_max(gl_align_down(next->range.start, GL_PAGE), page + block);
        if (peek(walk, written).head != 0)
            break;
        block = written + GL_PAGE - page;
    }
    return first_size;
}

static void probe_pages(void *context, struct gl_range range, const struct mapping *mapping,
                        const struct zone *zone)
{
    struct walk *walk = context;
    struct target *target = walk->glibc->target;
    if (zone != NULL || mapping->shared || !mapping->writable ||
        (*mapping->name == '/' && strncmp(mapping->name, "/anon_hugepage", 14) != 0))
        return;
    uintptr_t page = gl_align_up(gl_max(range.start, walk->claimed_until), GL_PAGE);
    for (; page < range.end; page = gl_max(page + GL_PAGE, walk->claimed_until)) {
        struct header header = peek(walk, page);
        size_t size = gl_align_up(size_of(header), GL_PAGE);
        if (header.previous_size > 1 || size == 0 || target_module_at(target, page) != NULL)
            continue;
        if ((header.head & CHUNK_FLAGS) == PREVIOUS_IN_USE && walk->glibc->scattered)
            probe_stretch(walk, page, ADDRESS_LIMIT - GL_PAGE);
        size = current_mapped_size(walk, page, mapped_size(header, 0));
        if (size == 0 || size >= ADDRESS_LIMIT - page ||
            target_mapping_at(target, page + size - 1) == NULL)
            continue;
        walk->mapped_bytes += size;
        add_stretch(walk, (struct stretch){{page, page + size}, page, 0, MAPPED_CHUNK});
    }
}

/* Just before sbrk_base come mmapped_mem and one or two maxima. In 2.43 the total gains 16 bytes
 * with each realloc of a mapped chunk, and less than a page cannot be a missing one. */
static void check_mapped_bytes(struct walk *walk)
{
    struct glibc *glibc = walk->glibc;
    for (size_t back = 2; back <= PARAMETER_WORDS; back++)
        if (target_word(glibc->target, glibc->start_word - 8 * back) - walk->mapped_bytes < GL_PAGE)
            return;
    glibc->layout->unsettled = true;
    target_warn(glibc->target,
                "The blocks that malloc has mapped one by one do not add up to its own total: some "
                "were on their way, or are left out of the core, and are not counted.");
}

static void add_zones(struct glibc *glibc, size_t first_stretch)
{
    for (size_t i = first_stretch; i < glibc->stretches.count; i++)
        APPEND(glibc->layout->zones, (struct zone){glibc->stretches.items[i].range, 0});
}

bool glibc_find_stretches(struct glibc *glibc)
{
    struct walk walk = {.glibc = glibc};
    FOR_EACH (extent, glibc->target->extents)
        walk.probe_budget += (extent->range.end - extent->range.start) / FENCE;
    size_t known = glibc->stretches.count;
    if (!glibc->scattered && glibc->main_bytes > 0 && !add_main_stretch(&walk))
        return false;
    add_zones(glibc, known);
    known = glibc->stretches.count;
    walk.claimed_until = 0;
    heap_layout_each_root(glibc->layout, glibc->target, probe_pages, &walk);
    add_zones(glibc, known);
    if (glibc->scattered && walk.main_bytes != glibc->main_bytes)
        return glibc_damaged(glibc, "the parts of the main arena do not add up to its total",
                             glibc->arenas.items[0].address);
    if (glibc->start_word != 0)
        check_mapped_bytes(&walk);
    SORT_BY_RANGE(glibc->stretches);
    for (size_t i = 1; i < glibc->stretches.count; i++)
        if (glibc->stretches.items[i].range.start < glibc->stretches.items[i - 1].range.end)
            return glibc_damaged(glibc, "two of its parts overlap",
                                 glibc->stretches.items[i].range.start);
    return true;
}

/* ---- Walking ---- */

GL_INLINE bool add_chunk(struct glibc *glibc, uintptr_t chunk, uintptr_t next, bool is_free)
{
    return cells_add(glibc->layout->cells, chunk + CHUNK_HEADER, next + CHUNK_HEADER, is_free,
                     glibc->problem);
}

/* A free chunk has no header, since it is being split from the one before or merged with that. The
 * chunk after it still has the size of one or both. So may stale headers inside it, which is why
 * the last match counts. Returns that chunk, or 0. */
static uintptr_t end_of_headless(struct walk *walk, uintptr_t previous, uintptr_t headless,
                                 uintptr_t limit)
{
    uintptr_t found = 0;
    for (uintptr_t chunk = headless + SMALLEST_CHUNK; chunk < limit; chunk += CELL_ALIGNMENT) {
        if (walk->probe_budget == 0)
            return 0;
        walk->probe_budget--;
        struct header header = header_at(walk, chunk, limit);
        if (!(header.head & PREVIOUS_IN_USE) && is_sound(header, limit - chunk, false) &&
            (header.previous_size == chunk - previous || header.previous_size == chunk - headless))
            found = chunk;
    }
    return found;
}

/* The program has called sbrk itself. Its memory is a root, and malloc's goes on somewhere after.
 */
static uintptr_t end_of_foreign_memory(struct walk *walk, const struct stretch *stretch,
                                       uintptr_t fence)
{
    struct glibc *glibc = walk->glibc;
    size_t known = glibc->stretches.count;
    uintptr_t start = gl_align_up(fence + FENCE, GL_PAGE);
    for (uintptr_t at = start; at <= stretch->top && walk->probe_budget > 0; at += CELL_ALIGNMENT) {
        if (!probe_stretch(walk, at, stretch->range.end))
            continue;
        glibc->stretches.count = known;
        struct zone *zone = glibc->layout->zones.items + glibc->layout->zones.count - 1;
        while (zone > glibc->layout->zones.items && zone->range.end != stretch->range.end)
            zone--;
        zone->range.end = gl_max(zone->range.start, start);
        APPEND(glibc->layout->zones, (struct zone){{at, stretch->range.end}, 0});
        return at;
    }
    return 0;
}

/* Adds the chunks from `chunk` on. Returns where they end, or 0 if the heap is damaged. */
static uintptr_t walk_chunks(struct walk *walk, const struct stretch *stretch, uintptr_t chunk)
{
    struct glibc *glibc = walk->glibc;
    uintptr_t limit = stretch->range.end;
    bool in_main_arena = stretch->kind == IN_MAIN_ARENA;
    for (uintptr_t previous = 0;;) {
        if (chunk == stretch->top) /* a free chunk before it would have been merged */
            return previous == 0 || add_chunk(glibc, previous, chunk, false) ? chunk : 0;
        if (!in_main_arena && stretch->top == 0 && chunk == limit - CHUNK_HEADER)
            return chunk; /* the one before is the fence, whatever its size */
        struct header header = header_at(walk, chunk, limit);
        uintptr_t next = chunk + size_of(header);
        bool sound = is_sound(header, limit - chunk, in_main_arena);
        if (chunk < stretch->top && next > stretch->top) {
            /* The top is being moved. Any other size that crosses it is wrong. */
            sound = sound && next % GL_PAGE == 0 && glibc->flaws_allowed > 0;
            next = stretch->top;
        }
        bool is_free = !(header.head & PREVIOUS_IN_USE);
        if (!sound) {
            if (!glibc_flawed(glibc, "a chunk has a wrong size", chunk))
                return 0;
            is_free = false;
            next = end_of_headless(walk, previous, chunk, stretch->top ?: limit);
            if (next == 0)
                return glibc_damaged(glibc, "a chunk has a wrong size", chunk);
        } else if (is_free && header.previous_size != chunk - previous &&
                   !glibc_flawed(glibc, "a free chunk's two sizes differ", previous ?: chunk)) {
            return 0;
        }
        if (previous != 0 && !add_chunk(glibc, previous, chunk, is_free))
            return 0;
        if (next - chunk == FENCE)
            return chunk;
        previous = chunk;
        chunk = next;
    }
}

static bool walk_stretch(struct walk *walk, struct stretch stretch)
{
    struct glibc *glibc = walk->glibc;
    /* The address past a mapped chunk is the start of some other mapping, and does not keep it. */
    glibc->layout->cells->trailer = stretch.kind == MAPPED_CHUNK ? 0 : sizeof(uint64_t);
    if (stretch.kind == MAPPED_CHUNK)
        return add_chunk(glibc, stretch.first_chunk, stretch.range.end - CHUNK_HEADER, false);
    for (uintptr_t chunk = stretch.first_chunk;;) {
        if (chunk >= stretch.range.end)
            return glibc_damaged(glibc, "a heap has no room for its chunks", stretch.range.start);
        uintptr_t end = walk_chunks(walk, &stretch, chunk);
        if (end == 0 || end == stretch.top)
            return end != 0;
        if (stretch.top == 0 && stretch.range.end - end <= 3 * FENCE)
            return true;
        bool has_gap = stretch.kind == IN_MAIN_ARENA && !glibc->scattered;
        chunk = has_gap ? end_of_foreign_memory(walk, &stretch, end) : 0;
        if (chunk == 0)
            return glibc_damaged(glibc, "a chunk is too small", end);
    }
}

bool glibc_walk_chunks(struct glibc *glibc)
{
    struct walk walk = {.glibc = glibc, .window = window_new(glibc->target)};
    FOR_EACH (extent, glibc->target->extents)
        walk.probe_budget += 2 * (extent->range.end - extent->range.start) / FENCE;
    bool good = true;
    for (size_t i = 0; good && i < glibc->stretches.count; i++)
        good = walk_stretch(&walk, glibc->stretches.items[i]);
    free(walk.window);
    return good;
}
