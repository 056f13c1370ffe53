/* marker.h - one thread's part in marking: its grey ranges and the scan loop.
 *
 * White is unmarked, grey is marked and on some stack of work, black is marked and scanned. A slot
 * is marked whatever its state (cache.stamp), and scanned only if it is allocated.
 *
 * Signals  Any read of the program's memory may fault, which abandons the loop where it stands. So
 *          the loop keeps its state here and not in registers. */
#ifndef GL_MARKER_H
#define GL_MARKER_H

#include "scan/mark/words.h"

enum { GL_MARKER_STACK = 4096, GL_MARKER_RING = 8 };

struct gl_marking;

struct gl_marker {
    struct gl_marking *marking;
    const struct gl_heap *heap;
    unsigned number;
    size_t count;      /* of `stack` */
    size_t head, tail; /* of `ring`, where work waits for its prefetch */
    struct gl_range current;
    long budget;
    size_t marked_bytes, scanned_bytes, dirty_pages;
    struct gl_range ring[GL_MARKER_RING];
    struct gl_range stack[GL_MARKER_STACK];
};

/* Greys what `address` keeps. `marker` is a struct gl_marker: this is a gl_word_visitor. */
void gl_marker_word(void *marker, uintptr_t at, uintptr_t address);

/* These two are gl_range_visitors. The first queues a root; the second, the marked blocks in a
 * stretch of the heap. */
void gl_marker_root(void *marker, struct gl_range range);
void gl_marker_dirty(void *marker, struct gl_range range);

/* Scans about `bytes`. Returns whether this marker has work left. */
bool gl_marker_step(struct gl_marker *marker, size_t bytes);

/* Moves the work that waits for its prefetch back onto the stack. */
void gl_marker_settle(struct gl_marker *marker);

#endif
