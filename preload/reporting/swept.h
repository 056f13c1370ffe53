/* swept.h - what sweeps have found, since a reclaimed leak belongs in later reports too.
 *
 * Only the sweeper writes here, and reports are made between cycles. */
#ifndef GL_SWEPT_H
#define GL_SWEPT_H

#include "scan/report/groups.h"

/* Every block reclaimed so far, as GL_LEAK_RECLAIMED. */
const struct gl_groups *gl_ledger_reclaimed(void);

/* The `unreachable` and `reclaimed` amounts of the last sweep. */
struct gl_raw_collected gl_ledger_last_sweep(void);

void gl_ledger_after_fork(void);

#endif
