/* lineage.h - which process this is, and which it was forked from.
 *
 * Ownership  Written at start-up and in a forked child, while there is one thread. */
#ifndef GL_LINEAGE_H
#define GL_LINEAGE_H

#include <stdint.h>

/* The first four are as in gl_raw_process (scan/report/format.h). */
struct gl_lineage {
    uint64_t id, forked_from, origin;
    uint8_t forks;
    uint64_t start_ns;
};

extern struct gl_lineage gl_lineage;

void gl_lineage_start(void);
void gl_lineage_after_fork(void);

#endif
