/* baselines.h - the last report of each kind that each viewer saw, so that one's request does not
 * reset what another compares with.
 *
 * Locking  None: only the collector's thread uses them.
 * Fork     The child has none. */
#ifndef GL_BASELINES_H
#define GL_BASELINES_H

#include "scan/report/outcome.h"

enum gl_baseline_kind { GL_BASELINE_LEAKS, GL_BASELINE_HEAP, GL_BASELINE_KINDS };

/* For reports that the process makes by itself. */
#define GL_OWN_VIEWER UINT64_MAX

/* The viewer's own. One who has none gets the latest of anyone's, or else an empty one. */
const struct gl_baseline *gl_baseline_for(uint64_t viewer, enum gl_baseline_kind kind);

/* Takes over the outcome's groups. The viewer who has been away longest may lose theirs. */
void gl_baseline_keep(uint64_t viewer, enum gl_baseline_kind kind, struct gl_outcome *outcome);

void gl_baselines_after_fork(void);

#endif
