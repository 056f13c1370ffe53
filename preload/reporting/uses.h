/* uses.h - the parked blocks that the program was seen to use, by where they came from.
 *
 * Written under the lock. A clone reads it as it stood in the pause, when nobody held the lock. */
#ifndef GL_USES_H
#define GL_USES_H

#include "scan/report/groups.h"

/* One group for each stack or, without one, each slot size. Freed blocks stay in it. */
const struct gl_groups *gl_uses(void);

/* Under the lock. */
void gl_uses_after_fork(void);

#endif
