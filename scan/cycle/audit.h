/* audit.h - watching condemned blocks for writes. Reads show only where an audit can evict a page.
 */
#ifndef GL_AUDIT_H
#define GL_AUDIT_H

#include "scan/heap/heap.h"

/* How many condemned blocks a later marking has reached. A forked child counts from zero. */
uint64_t gl_audit_suspects(void);
void gl_audit_after_fork(void);

/* For the sweeper: condemns an unreachable block, or looks whether a condemned one was written.
 * Returns whether the block is a suspect: reached, and condemned all the same. */
bool gl_audit_judge(struct gl_heap *heap, struct gl_slot slot, bool reached);

/* Looks at every condemned block. Descriptors must be stable (span.stable). */
void gl_audit_recheck(struct gl_heap *heap);

#endif
