/* discarding.h - madvise that discards heap pages, some of which could not be recalled.
 *
 * On a mapping of the store, MADV_DONTNEED brings the stored bytes back and MADV_FREE fails. The
 * program expects zeroes, so they are written by hand.
 *
 * This is part of effects.h, and has its contract. */
#ifndef GL_DISCARDING_H
#define GL_DISCARDING_H

#include "preload/libc/effects.h"

/* May change the advice. If it begins GL_EFFECT_DISCARD, stops stay deferred until
 * gl_after_discarding. */
void gl_before_advice(struct gl_effect *effect);
void gl_after_discarding(const struct gl_effect *effect, long result);

#endif
