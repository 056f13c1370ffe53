/* parked.h - spans that are taken out of allocation, so that their pages can be evicted.
 *
 * A span whose slots are all condemned or free is withdrawn: its blocks become GL_SLOT_PARKED,
 * which marking does not scan, and its free slots GL_SLOT_WITHDRAWN. Two verdicts later it has
 * shrunk to a stub and is dormant. A block that the program turns out to use is unparked where it
 * lies; once the span's pages are back in memory, the span is reinstated.
 *
 * Locking    `parked_lock` guards these changes. A program thread takes it with stops deferred.
 * Invariants
 *   parked.late   free's fast path may have read a plain state before the sweep, and store its
 *                 own after the withdrawal. That slot is then reused like any other, which is safe
 *                 on evicted pages too, and the span does not shrink.
 *   parked.grace  A descriptor is replaced by a stub, and later freed, each only after a verdict
 *                 that found no word pointing into the span. So no fast path still holds it. */
#ifndef GL_PARKED_H
#define GL_PARKED_H

#include "scan/heap/heap.h"

/* ---- For the collector, during a cycle (span.stable) ---- */

/* Fails if the program has advised the span's pages since the verdict; and unless `with_live`, if a
 * slot is neither condemned nor free. Live blocks stay as they are. */
bool gl_parked_withdraw(struct gl_heap *heap, struct gl_span *span, bool with_live);

/* Whether some page holds a condemned block that is not parked yet, and no live one. */
bool gl_parked_has_idle_page(const struct gl_heap *heap, const struct gl_span *span);

/* For a withdrawn span of which no chunk is evicted. It may be retired by this. */
void gl_parked_reinstate(struct gl_heap *heap, struct gl_span *span);

/* Whether the program has freed every block of a withdrawn span. */
bool gl_parked_is_empty(const struct gl_heap *heap, const struct gl_span *span);

/* In a sweep, for an evicted span: takes its next step towards being dormant. */
void gl_parked_shrink(struct gl_heap *heap, struct gl_span *span);

/* ---- For anyone ---- */

/* Asks for a withdrawn span, which is no stub, to be recalled. */
GL_INLINE void gl_parked_want(struct gl_heap *heap, struct gl_span *span)
{
    span->parking |= GL_SPAN_WANTED;
    heap->any_wanted = true;
}

/* Makes the parked block that starts at `address` a condemned one again, if there is one. */
void gl_parked_unpark_block(struct gl_heap *heap, uintptr_t address);

/* The same for the blocks on an evicted page that was touched, unless a use of one of them is known
 * already. Returns how many slots, from *first on, lie on the page; 0 if none was unparked. */
size_t gl_parked_unpark_page(struct gl_heap *heap, uintptr_t page, struct gl_slot *first);

/* Frees a small block of a withdrawn span. Returns false if the span is not withdrawn. */
bool gl_parked_free(struct gl_heap *heap, struct gl_slot slot);

/* Before the program remaps or advises `range`: keeps the spans there from being withdrawn until
 * the next verdict. Returns whether some are withdrawn already; those are now wanted. */
bool gl_parked_advise(struct gl_heap *heap, struct gl_range range);

/* In a heap that stands still: visits the parked blocks without touching them. `sample` is NULL for
 * blocks that have none. */
typedef void gl_parked_visitor(void *context, unsigned class, size_t slot_size,
                               const struct gl_sample *sample, size_t count);
void gl_parked_each(const struct gl_heap *heap, gl_parked_visitor *visit, void *context);

#endif
