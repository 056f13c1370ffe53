/* stub.h - what remains of an evicted span's descriptor: 128 bytes, and a digest where not every
 * slot is a parked block without a sample.
 *
 * A stub has the class of large blocks, so the fast paths never look into it.
 *
 * Locking  The heap's `parked_lock`, or a heap that stands still. */
#ifndef GL_STUB_H
#define GL_STUB_H

#include "scan/heap/parked.h"

/* Publishes a stub in place of a small span that holds only parked and withdrawn slots. The
 * descriptor stays until gl_stub_drop_original (parked.grace). Does nothing without memory. */
void gl_stub_replace(struct gl_heap *heap, struct gl_span *span);
void gl_stub_drop_original(struct gl_heap *heap, struct gl_span *stub);

/* Publishes a whole descriptor again, and returns it; or NULL without memory. */
struct gl_span *gl_stub_expand(struct gl_heap *heap, struct gl_span *stub);

void gl_stub_each(const struct gl_heap *heap, const struct gl_span *stub, gl_parked_visitor *visit,
                  void *context);

#endif
