/* sweep.h - acting on a verdict, while the program runs. */
#ifndef GL_SWEEP_H
#define GL_SWEEP_H

#include "scan/cycle/inspect.h"
#include "scan/park/parking.h"

struct gl_sweep {
    struct gl_heap *heap;
    enum gl_mode mode;
    const char *_Atomic const *halted;        /* nothing is taken while this is set; may be NULL */
    const struct gl_sweep_observer *observer; /* may be NULL */
    struct gl_parking *parking; /* is shown every span; NULL if none is ever withdrawn */

    size_t marked_bytes, born_bytes;
    size_t unreachable_bytes, unreachable_blocks, reclaimed_bytes, reclaimed_blocks;
};

/* Takes or condemns the unmarked blocks of earlier epochs, and makes those that stay old. */
void gl_sweep(struct gl_sweep *sweep);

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
