/* marker.h - one thread's part in marking: its grey ranges and the scan loop.
 *
 * White is unmarked, grey is marked and on some stack of work, black is marked and scanned. A slot
 * is marked whatever its state (cache.stamp), and scanned only if it is allocated.
 *
 * Signals  Any read of the program's memory may fault, which abandons the loop where it stands. So
 *          a batch stays here until all of it has been read. */
#ifndef GL_MARKER_H
#define GL_MARKER_H

#include "scan/mark/words.h"
#include "scan/os/program_flags.h"

enum { GL_MARKER_STACK = 4096, GL_MARKER_BATCH = 64, GL_MARKER_PIECE = 4096 };

struct gl_batch {
    size_t count;
    struct gl_range work[GL_MARKER_BATCH];
};

/* The small slot that a candidate points into. */
struct gl_target {
    uintptr_t start;
    _Atomic uint8_t *state;
    uint32_t size, mark_offset;
};

enum { GL_MARKER_CANDIDATES = 2 * GL_MARKER_PIECE / 8 + 4 };

struct gl_marking;

struct gl_marker {
    struct gl_marking *marking;
    const struct gl_heap *heap;
    unsigned number;
    size_t count; /* of `stack` */
    long budget;
    size_t marked_bytes, scanned_bytes, dirty_pages;
    unsigned turn; /* the batch that is being scanned; the other is being prefetched */
    struct gl_batch batches[2];
    uint64_t candidates[GL_MARKER_CANDIDATES];
    struct gl_target targets[GL_MARKER_CANDIDATES];
    struct gl_range stack[GL_MARKER_STACK];
};

/* Greys what `address` keeps. `marker` is a struct gl_marker: this is a gl_word_visitor. */
void gl_marker_word(void *marker, uintptr_t at, uintptr_t address);

/* These two are gl_range_visitors. The first queues a root; the second, the marked blocks in a
 * stretch of the heap. */
void gl_marker_root(void *marker, struct gl_range range);
void gl_marker_dirty(void *marker, struct gl_range range);

/* Reading a missing page there would wait for one of the program's threads, which may be stopped.
 */
GL_INLINE bool gl_may_be_served(const struct gl_heap *heap, uintptr_t address)
{
    const struct gl_span *span = gl_entry_span(gl_chunks_entry(&heap->chunks, address));
    return gl_load_relaxed(&gl_serves_heap_faults) && span &&
           gl_load_relaxed(&span->flags) & GL_SPAN_REMAPPED;
}

/* Scans about `bytes`. Returns whether this marker has work left. */
bool gl_marker_step(struct gl_marker *marker, size_t bytes);

GL_INLINE bool gl_marker_has_work(const struct gl_marker *marker)
{
    return marker->count || marker->batches[marker->turn].count;
}

/* Moves the work that waits for its prefetch back onto the stack. */
void gl_marker_settle(struct gl_marker *marker);

#endif
