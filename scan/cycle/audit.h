/* audit.h - watching condemned blocks for signs of life. */
#ifndef GL_AUDIT_H
#define GL_AUDIT_H

#include "scan/heap/heap.h"

extern _Atomic uint64_t gl_false_verdicts, gl_suspects;

/* For the sweeper: condemns an unreachable block, or looks whether a condemned one was written. */
void gl_audit_judge(struct gl_heap *heap, struct gl_slot slot, bool reached);

/* Looks at every condemned block. Descriptors must be stable (span.stable). */
void gl_audit_recheck(struct gl_heap *heap);

/* Counts a false verdict if the block was condemned. `deed` completes "the program later". */
void gl_audit_acquit(struct gl_slot slot, const char *deed);

#endif
