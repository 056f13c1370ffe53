/* eviction.h - moving the evictable spans to the store, a batch at a time.
 *
 * A batch is copied aside, written and flushed while the program runs. In pauses of the target
 * length its pages are then replaced, if they have not changed (park.exact): the uffd barrier knows
 * that at once, and without it they are compared with the copy. A span that has changed is left to
 * be recalled. */
#ifndef GL_EVICTION_H
#define GL_EVICTION_H

#include "scan/park/parking.h"

/* Returns NULL, or a static string that says why some stay in memory. */
const char *gl_evict(struct gl_parking *parking);

#endif
