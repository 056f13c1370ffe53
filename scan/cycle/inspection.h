/* inspection.h - looking at a marked heap that stands still, in a clone of the process. */
#ifndef GL_INSPECTION_H
#define GL_INSPECTION_H

#include "scan/mark/words.h"
#include "scan/roots/root_label.h"

struct gl_inspection;

/* Runs in a copy-on-write clone of the process, which has one thread and no TLS, and shares the
 * service threads' descriptors. Nothing changes there, no lock is held, all heap memory is readable
 * with gl_words_each, and gl_own_alloc works. A slot's mark is GL_MARKED if it is reachable, else
 * GL_UNMARKED; epochs play no part. Writes are lost with the clone, so results leave through a
 * descriptor or a shared mapping made with MAP_SHARED | MAP_ANONYMOUS. */
typedef bool gl_inspector(struct gl_heap *heap, struct gl_inspection *inspection, void *context);

/* For an inspector: visits every candidate in every root. */
void gl_inspection_roots(struct gl_inspection *inspection, gl_root_visitor *visit, void *context);

#endif
