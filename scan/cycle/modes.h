/* modes.h - how the modes differ. The cycle is otherwise the same in all of them. */
#ifndef GL_MODES_H
#define GL_MODES_H

#include "scan/cycle/cycle.h"

struct gl_mode_policy {
    enum gl_fate fate; /* of an unreachable block */
    bool audits;       /* the sweep watches such blocks for writes (audit.h) */
    /* These may be NULL. The first greys more, with the world stopped. */
    void (*in_mark_termination)(struct gl_cycle *cycle);
    void (*after_sweep)(struct gl_cycle *cycle);
};

const struct gl_mode_policy *gl_mode_policy(enum gl_mode mode);

#endif
