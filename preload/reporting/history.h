/* history.h - what the collector has told of since start-up: swept blocks, and uses of parked ones.
 *
 * Locking  Only the sweeper adds swept blocks. Uses have a lock, which the collector's thread
 *          takes, and program threads while they defer stops. So a clone finds both at rest.
 * Fork     The lock is held across fork. The child starts with no history. */
#ifndef GL_HISTORY_H
#define GL_HISTORY_H

#include "scan/cycle/sweep.h"
#include "scan/report/swept.h"

extern const struct gl_sweep_observer gl_history_sweep_observer;

/* A gl_use_observer: once for each parked block that is seen in use, while its slot is allocated.
 * Unless `named`, the evidence may be a neighbour's, and the block's stack is not blamed. */
void gl_history_add_use(struct gl_slot slot, bool named);

/* Between cycles, or in a clone. */
const struct gl_swept *gl_history_swept(void);

/* In a clone. One group for each stack or, without one, each slot size. Freed blocks stay in it. */
const struct gl_groups *gl_history_uses(void);

void gl_history_lock(void);
void gl_history_unlock(void);

/* In the child, under the lock. */
void gl_history_after_fork(void);

#endif
