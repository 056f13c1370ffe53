/* swept.h - what sweeps have found, since a reclaimed leak belongs in later reports too.
 *
 * Ownership  The caller's. A zeroed record is empty.
 * Locking    None: only the sweeper writes, and reports read between cycles. */
#ifndef GL_SWEPT_H
#define GL_SWEPT_H

#include "scan/report/focus.h"

struct gl_swept {
    struct gl_groups reclaimed;    /* every block reclaimed so far, as GL_LEAK_RECLAIMED */
    struct gl_raw_collected last;  /* the `unreachable` and `reclaimed` amounts of the last sweep */
    struct gl_raw_collected sweep; /* the same for the one in progress */
    struct gl_leak_counts taken;   /* reclaimed or parked so far: only one sweep finds each */
    struct gl_leak_counts kept;    /* left in place by this sweep: the next finds them again */
    bool used;                     /* until then nothing here is written, which saves its pages */
};

/* Both add unreachable blocks. `kind` is GL_LEAK_RECLAIMED, GL_LEAK_PARKED, or any other for blocks
 * that stay in place. `sampled` is as in struct gl_groups. */
void gl_swept_add_sample(struct gl_swept *swept, struct gl_slot slot, struct gl_sample sample,
                         enum gl_leak_kind kind, bool sampled);
void gl_swept_add_slots(struct gl_swept *swept, unsigned class, size_t slot_size, size_t count,
                        enum gl_leak_kind kind);

/* Ends a sweep. Returns whether it has had `focus`, which may be NULL, review the leaks. */
bool gl_swept_finish(struct gl_swept *swept, struct gl_focus *focus);

/* A forked child counts from zero. */
void gl_swept_after_fork(struct gl_swept *swept, struct gl_focus *focus);

#endif
