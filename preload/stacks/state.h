/* state.h - what the files of this directory share. */
#ifndef GL_HUNT_STATE_H
#define GL_HUNT_STATE_H

#include "preload/host/host.h"
#include "scan/report/focus.h"
#include "scan/report/stacks.h"

#define GL_SAMPLE_BYTES (512 * GL_KIB) /* the mean distance between sparse samples */

struct gl_hunt {
    struct gl_lock lock;    /* see hunt.h; a clone that makes a report does without it */
    _Atomic bool unwinding; /* libunwind is loaded, and `stacks` is ready */
    uint64_t start_ns;
    struct gl_stacks stacks;
    struct gl_focus focus;
};

extern struct gl_hunt gl_hunt;

/* Under the lock: has gl_hunt_on_free treat the block that contains `address` as watched. Returns
 * its start, or 0 if there is no such block or no memory. */
uintptr_t gl_hunt_watch(uintptr_t address);

#endif
