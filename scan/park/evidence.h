/* evidence.h - signs that a verdict was wrong: the program has used a condemned block.
 *
 * Such a block is resurrected. For a while it is a root, so that what it points to stays in memory
 * too, and its span is spared; for longer each time that this happens. */
#ifndef GL_EVIDENCE_H
#define GL_EVIDENCE_H

#include "scan/mark/words.h"

/* Told of each resurrected block. It is not `named` if it may just lie beside the used one. */
typedef void gl_use_observer(struct gl_slot slot, bool named);

/* At start-up. With `logs`, the first few uses get a message. `observer` may be NULL. */
void gl_evidence_init(gl_use_observer *observer, bool logs);

/* The calls on condemned blocks, and the touched pages. A forked child counts from zero. */
uint64_t gl_evidence_count(void);
void gl_evidence_after_fork(void);

/* Resurrects the block if it is condemned, and returns whether it was. For the collector, or for a
 * program thread that defers stops. The observer is told only if the caller is `unlocked`. */
bool gl_evidence_resurrect(struct gl_slot slot, bool unlocked);

/* Follows a resurrection, once the thread may block. `deed` completes "the program later". */
void gl_evidence_tell(uintptr_t block, size_t usable_bytes, const char *deed);

/* The rest is for the collector, during a cycle. */

/* The bytes resurrected since the last call. */
size_t gl_evidence_take_bytes(void);

/* Has the span spared, unless it is already. */
void gl_evidence_spare_span(struct gl_span *span);

/* A gl_range_visitor for used pages of withdrawn spans. */
void gl_evidence_resurrect_pages(void *heap, struct gl_range touched);

/* Resurrects the blocks on those of the evicted `pages` that something has touched. */
void gl_evidence_find(struct gl_heap *heap, struct gl_range pages);

/* Visits the address of each resurrected block. */
void gl_evidence_each_resurrected(const struct gl_heap *heap, gl_word_visitor *visit,
                                  void *context);

/* Returns whether the span is still spared. Once it is not, its blocks can be condemned again. */
bool gl_evidence_is_spared(const struct gl_heap *heap, struct gl_span *span);

#endif
