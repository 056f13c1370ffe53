/* forecast.h - what the sweep would do with the marks as they stand. */
#ifndef GL_FORECAST_H
#define GL_FORECAST_H

#include "scan/mark/words.h"

/* What the sweep would find unreachable, and is not condemned yet. */
struct gl_forecast {
    size_t blocks;
    size_t once_reached_bytes; /* of those that lived through an earlier verdict */
};

/* Nothing writes to a leak. So where one of a span's unreachable blocks has changed since the last
 * call, the span is spared, and all of them are given to `save` instead of being counted. */
struct gl_forecast gl_sweep_forecast(const struct gl_heap *heap, gl_word_visitor *save,
                                     void *context);

/* Whether the sweep would find unreachable what `address` keeps. */
bool gl_sweep_dooms(const struct gl_heap *heap, uintptr_t address);

#endif
