/* sweep.h - acting on a verdict, while the program runs. */
#ifndef GL_SWEEP_H
#define GL_SWEEP_H

#include "scan/park/parking.h"

/* What a sweep does with an unreachable block. Only of a kept one does each cycle tell again. */
enum gl_fate { GL_FATE_KEPT, GL_FATE_RECLAIMED, GL_FATE_PARKED };

/* Told by the sweeper, on its thread, about blocks that the program had not freed. */
struct gl_sweep_observer {
    /* One unreachable block that has a sample. */
    void (*sampled)(struct gl_slot slot, struct gl_sample sample, enum gl_fate fate);
    /* `count` unreachable blocks of one span that have none. */
    void (*unsampled)(unsigned class, size_t slot_size, size_t count, enum gl_fate fate);
    void (*finished)(void);
};

struct gl_sweep {
    struct gl_heap *heap;
    enum gl_mode mode;
    const char *_Atomic const *halted;        /* nothing is taken while this is set; may be NULL */
    const struct gl_sweep_observer *observer; /* may be NULL */
    struct gl_parking *parking; /* is shown every span; NULL if none is ever withdrawn */

    bool audits; /* gl_sweep sets this, and adds to the rest */
    size_t marked_bytes, born_bytes;
    size_t unreachable_bytes, unreachable_blocks, reclaimed_bytes, reclaimed_blocks;
};

/* Takes or condemns the unmarked blocks of earlier epochs, and makes those that stay old. */
void gl_sweep(struct gl_sweep *sweep);

#endif
