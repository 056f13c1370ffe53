/* verify_exemptions.h - chunks in which verify=1 must not blame the marking.
 *
 * A stale word may point into a chunk that was reused during the cycle. It then seems to hold a new
 * block, which marking had no reason to reach. */
#ifndef GL_VERIFY_EXEMPTIONS_H
#define GL_VERIFY_EXEMPTIONS_H

#include "scan/heap/heap.h"

/* From now on, unless memory runs out. */
void gl_heap_keep_doubts(struct gl_heap *heap);

/* Before a marking that starts from nothing. */
void gl_heap_forget_doubts(const struct gl_heap *heap);

/* These two need `heap->doubtful`. Chunks beyond the reach of its bits are always doubtful. */
void gl_heap_doubt(const struct gl_heap *heap, uintptr_t address);
bool gl_heap_is_doubtful(const struct gl_heap *heap, uintptr_t address);

#endif
