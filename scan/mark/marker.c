#include "scan/mark/marker.h"

#include "scan/heap/verify_exemptions.h"
#include "scan/mark/guarded_words.h"
#include "scan/mark/marking.h"
#include "scan/mark/noise.h"
#include "scan/mark/words_avx2.h"
#include "scan/os/guard.h"
#include "scan/os/pages.h"

/* Longer ranges are scanned in pieces, which bounds the stack and lets others share the work. */
#define PIECE ((size_t)GL_MARKER_PIECE)
/* From this size on, it pays to ask which pages of a block were ever touched. */
#define SPARSE_BLOCK (256 * GL_KIB)

/* The kind of work, in the low bits of a range's start. */
enum { WORDS, DIRTY, SPARSE, PRESENT, KIND_MASK = 7 };

GL_INLINE void push(struct gl_marker *marker, uintptr_t start, uintptr_t end)
{
    if (GL_UNLIKELY(marker->count == GL_MARKER_STACK))
        gl_marking_share(marker->marking, marker);
    marker->stack[marker->count++] = (struct gl_range){start, end};
    atomic_signal_fence(memory_order_seq_cst);
}

static void push_heap(struct gl_marker *marker, struct gl_range range)
{
    if (range.start < range.end)
        push(marker, range.start | (range.end - range.start >= SPARSE_BLOCK ? SPARSE : WORDS),
             range.end);
}

static void grey_slot(struct gl_marker *marker, struct gl_slot slot)
{
    _Atomic uint8_t *mark = &gl_heap_marks(marker->heap, slot.span)[slot.index];
    if (gl_load_relaxed(mark) == GL_MARKED)
        return;
    gl_store_relaxed(mark, GL_MARKED);
    if (gl_slot_state(slot) & GL_SLOT_ALLOCATED) {
        struct gl_range block = gl_slot_range(slot);
        marker->marked_bytes += block.end - block.start;
        push_heap(marker, block);
    }
}

GL_NOINLINE void gl_marker_word(void *context, uintptr_t at, uintptr_t address)
{
    struct gl_marker *marker = context;
    struct gl_slot slots[2];
    (void)at;
    unsigned count = gl_words_resolve(marker->heap, address, slots);
    for (unsigned i = 0; i < count; i++)
        grey_slot(marker, slots[i]);
    if (count == 0)
        gl_chunks_blacklist(&marker->heap->chunks, address);
    if (count < 2 && marker->heap->doubtful)
        for (uintptr_t reach = 0; reach <= GL_REACH_BACK; reach += GL_REACH_BACK)
            if (!gl_heap_find(marker->heap, address + reach, slots))
                gl_heap_doubt(marker->heap, address + reach);
    atomic_signal_fence(memory_order_seq_cst);
}

/* gl_marker_word, for a word that can be read where it lies. */
GL_NOINLINE GL_READS_ANY_MEMORY static void grey_unless_noise(void *context, uintptr_t at,
                                                              uintptr_t address)
{
    const struct gl_heap *heap = ((struct gl_marker *)context)->heap;
    uint64_t word = gl_load_word(at);
    if ((word & GL_ADDRESS_MASK) != address || !gl_word_may_be_noise(heap, word) ||
        !gl_is_amid_noise(heap, at))
        gl_marker_word(context, at, address);
    else if (heap->doubtful)
        gl_heap_doubt(heap, address);
}

/* Candidates do not say where they lie, so the batch is read again for one that may be noise. */
GL_NOINLINE static void grey_unusual(struct gl_marker *marker, const struct gl_batch *batch,
                                     const uint64_t *end)
{
    bool undecided = false;
    for (const uint64_t *word = marker->candidates; word < end; word++) {
        if (gl_word_may_be_noise(marker->heap, *word))
            undecided = true;
        else
            gl_marker_word(marker, 0, *word & GL_ADDRESS_MASK);
    }
    for (size_t i = 0; undecided && i < batch->count; i++)
        gl_words_each(batch->work[i], grey_unless_noise, marker);
}

/* With grey_targets, gl_marker_word for many. The common case, a word that points well inside a
 * small slot, becomes a target, whose mark and state are prefetched. The other candidates stay,
 * up to *end. Returns the end of the targets. */
GL_INLINE struct gl_target *find_targets(struct gl_marker *marker, uint64_t **end)
{
    const struct gl_heap *heap = marker->heap;
    uintptr_t base = heap->chunks.space.base;
    size_t extent = heap->chunks.extent;
    const _Atomic gl_chunk_entry *table = gl_chunks_table(&heap->chunks);
    struct gl_target *target = marker->targets;
    uint64_t *unusual = marker->candidates;
    for (const uint64_t *word = marker->candidates, *last = *end; word < last; word++) {
        uintptr_t address = *word & GL_ADDRESS_MASK;
        gl_chunk_entry entry =
            GL_LIKELY(address - base < extent) ? table[(address - base) >> GL_CHUNK_SHIFT] : 0;
        const struct gl_class *class = &heap->classes[gl_entry_class(entry)];
        size_t offset = gl_entry_offset(entry, address), size = class->size;
        size_t index = offset * class->reciprocal >> GL_RECIPROCAL_SHIFT,
               inside = offset - index * size;
        /* No class and the large one have no size. */
        if (GL_UNLIKELY(inside + GL_REACH_BACK >= size || index >= class->slots)) {
            *unusual++ = *word;
            continue;
        }
        _Atomic uint8_t *state = &gl_entry_span(entry)->states[index];
        __builtin_prefetch((const void *)state);
        __builtin_prefetch((const void *)(state + class->table_bytes));
        *target++ = (struct gl_target){address - inside, state, (uint32_t)size, class->table_bytes};
    }
    *end = unusual;
    return target;
}

/* Has no branch that depends on the marks. */
GL_INLINE void grey_targets(struct gl_marker *marker, const struct gl_target *end)
{
    while (marker->count + (size_t)(end - marker->targets) >= GL_MARKER_STACK)
        gl_marking_share(marker->marking, marker);
    struct gl_range *top = marker->stack + marker->count;
    size_t marked_bytes = 0;
    for (const struct gl_target *next = marker->targets; next < end; next++) {
        struct gl_target target = *next;
        _Atomic uint8_t *mark = target.state + target.mark_offset;
        size_t white = gl_load_relaxed(mark) != GL_MARKED;
        gl_store_relaxed(mark, GL_MARKED);
        size_t grey = white & gl_load_relaxed(target.state) / GL_SLOT_ALLOCATED;
        top->start = target.start;
        top->end = target.start + target.size;
        top += grey;
        marked_bytes += target.size & -grey;
    }
    marker->count = (size_t)(top - marker->stack);
    marker->marked_bytes += marked_bytes;
}

void gl_marker_root(void *marker, struct gl_range range)
{
    if (range.start < range.end)
        push(marker, gl_align_down(range.start, 8), gl_align_up(range.end, 8));
}

void gl_marker_dirty(void *marker, struct gl_range range)
{
    push(marker, range.start | DIRTY, range.end);
}

/* One span at a time. A word more on each side catches a pointer that lies across the border. */
static void expand_dirty(struct gl_marker *marker, struct gl_range pages)
{
    struct gl_range rest = pages;
    struct gl_span *span = gl_heap_next_span(marker->heap, &rest);
    if (!span)
        return;
    if (rest.start < rest.end)
        gl_marker_dirty(marker, rest);
    size_t size = gl_load_relaxed(&span->slot_size);
    struct gl_range part = gl_range_clip(
        (struct gl_range){pages.start - 8, pages.end + 8},
        (struct gl_range){span->base, span->base + size * gl_heap_slot_count(marker->heap, span)});
    if (part.start >= part.end)
        return;
    marker->dirty_pages += (part.end - part.start) / GL_PAGE;
    marker->budget -= 256;
    const _Atomic uint8_t *marks = gl_heap_marks(marker->heap, span);
    size_t end = (part.end - 1 - span->base) / size + 1;
    for (size_t i = (part.start - span->base) / size; i < end; i++) {
        const void *next = memchr((const void *)&marks[i], GL_MARKED, end - i);
        if (!next)
            break;
        size_t first = i = (size_t)((const _Atomic uint8_t *)next - marks);
        while (i < end && gl_load_relaxed(&marks[i]) == GL_MARKED &&
               gl_load_relaxed(&span->states[i]) & GL_SLOT_ALLOCATED)
            i++;
        struct gl_range run = {span->base + first * size, span->base + i * size};
        push_heap(marker, gl_range_clip(run, part));
    }
}

static void push_present(void *marker, struct gl_range range)
{
    push(marker, range.start | PRESENT, range.end);
}

/* Returns what is to be scanned now. */
GL_NOINLINE static struct gl_range break_down(struct gl_marker *marker, struct gl_range work)
{
    unsigned kind = work.start & KIND_MASK;
    work.start -= kind;
    if (kind == DIRTY) {
        expand_dirty(marker, work);
    } else if (kind == SPARSE || (kind == WORDS && gl_may_be_served(marker->heap, work.start))) {
        gl_pages_each(work, GL_PAGES_ANONYMOUS, push_present, marker);
    } else {
        if (work.end - work.start > PIECE)
            push(marker, (work.start + PIECE - 8) | kind, work.end);
        return (struct gl_range){work.start, gl_min(work.start + PIECE, work.end)};
    }
    return (struct gl_range){0};
}

/* A batch holds less than two pieces' worth, which bounds its candidates. */
GL_INLINE void fill(struct gl_marker *marker, struct gl_batch *batch)
{
    size_t count = marker->count, filled = 0, bytes = 0;
    size_t wanted = gl_min(PIECE, marker->budget > 0 ? (size_t)marker->budget : 0);
    size_t longest =
        gl_load_relaxed(&gl_serves_heap_faults) ? 0 : PIECE; /* that is taken as it is */
    while (count && filled < GL_MARKER_BATCH && bytes < wanted) {
        struct gl_range work = marker->stack[--count];
        if (GL_UNLIKELY(work.start & KIND_MASK || work.end - work.start > longest)) {
            marker->count = count;
            work = break_down(marker, work);
            count = marker->count;
        }
        batch->work[filled++] = work;
        bytes += work.end - work.start;
    }
    marker->count = count;
    marker->budget -= (long)bytes;
    batch->count = filled;
}

typedef uint64_t *gatherer(struct gl_range range, uint64_t *found, gl_word_visitor *visit,
                           void *context);

/* In a loop of their own, so that the CPU walks the page tables for many at once. */
GL_INLINE void prefetch(const struct gl_batch *batch)
{
    for (const struct gl_range *work = batch->work; work < batch->work + batch->count; work++) {
        __builtin_prefetch((const void *)work->start);
        __builtin_prefetch((const void *)(work->end - 8));
    }
}

GL_READS_ANY_MEMORY GL_INLINE void scan(struct gl_marker *marker, gatherer *gather)
{
    do {
        struct gl_batch *batch = &marker->batches[marker->turn];
        struct gl_batch *next = &marker->batches[!marker->turn];
        fill(marker, next);
        prefetch(next);
        atomic_signal_fence(memory_order_seq_cst);
        uint64_t *found = marker->candidates;
        for (size_t i = 0, count = batch->count; i < count; i++)
            found = gather(batch->work[i], found, grey_unless_noise, marker);
        atomic_signal_fence(memory_order_seq_cst);
        grey_targets(marker, find_targets(marker, &found));
        atomic_signal_fence(memory_order_seq_cst);
        if (found > marker->candidates)
            grey_unusual(marker, batch, found);
        batch->count = 0;
        marker->turn = !marker->turn;
    } while (marker->budget > 0 && gl_marker_has_work(marker));
}

GL_AVX2 GL_READS_ANY_MEMORY static void scan_avx2(void *marker)
{
    scan(marker, gl_words_gather_avx2);
}

GL_READS_ANY_MEMORY static void scan_portable(void *marker)
{
    scan(marker, gl_words_gather_portable);
}

bool gl_marker_step(struct gl_marker *marker, size_t bytes)
{
    marker->budget = (long)bytes;
    while (!gl_guarded(marker->number, gl_words_suit_avx2() ? scan_avx2 : scan_portable, marker)) {
        struct gl_batch *batch = &marker->batches[marker->turn];
        for (; batch->count; batch->count--)
            if (!gl_words_carefully(marker->number, batch->work[batch->count - 1], gl_marker_word,
                                    marker))
                marker->marking->unreadable = true;
        marker->turn = !marker->turn;
    }
    marker->scanned_bytes += (size_t)((long)bytes - marker->budget);
    return gl_marker_has_work(marker);
}

void gl_marker_settle(struct gl_marker *marker)
{
    for (struct gl_batch *batch = &marker->batches[marker->turn]; batch->count;) {
        struct gl_range work = batch->work[--batch->count];
        gl_marker_root(marker, work);
    }
}
