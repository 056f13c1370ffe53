/* evidence.h - signs that a verdict was wrong: the program has used a condemned block.
 *
 * Such a block is resurrected. For a while it is a root, so that what it points to stays in memory
 * too, and its span is spared; for longer each time that this happens. */
#ifndef GL_EVIDENCE_H
#define GL_EVIDENCE_H

#include "scan/mark/words.h"

extern struct gl_evidence {
    _Atomic uint64_t count; /* calls on condemned blocks, and touched pages */
    _Atomic size_t bytes;   /* of the resurrected blocks, until the policy has weighed them */
    _Atomic bool any;       /* ever, in this heap */
    bool logs;              /* says so for the first few, as an audit does */

    /* Told of each resurrected block. It is not `named` if it may just lie beside the used one. */
    void (*observer)(struct gl_slot slot, bool named);
} gl_evidence;

/* Acquits the block if it is condemned, and returns whether it was. For the collector, or for a
 * program thread that defers stops. The observer is told only if the caller is `unlocked`. */
bool gl_evidence_resurrect(struct gl_slot slot, bool unlocked);

/* Follows an acquittal, once the thread may block. `deed` completes "the program later". */
void gl_evidence_tell(uintptr_t block, size_t usable_bytes, const char *deed);

/* The rest is for the collector, during a cycle. */

/* Has the span spared, unless it is already. */
void gl_evidence_strike(struct gl_span *span);

/* A gl_range_visitor for used pages of withdrawn spans. */
void gl_evidence_resurrect_pages(void *heap, struct gl_range touched);

/* Acquits the blocks on those of the evicted `pages` that something has touched. */
void gl_evidence_find(struct gl_heap *heap, struct gl_range pages);

/* Visits the address of each resurrected block. */
void gl_evidence_each_resurrected(const struct gl_heap *heap, gl_word_visitor *visit,
                                  void *context);

/* Returns whether the span is still spared. Once it is not, its blocks can be condemned again. */
bool gl_evidence_spare(const struct gl_heap *heap, struct gl_span *span);

#endif
