/* housekeeping.h - what the collector's thread does about once a second, between cycles. */
#ifndef GL_HOUSEKEEPING_H
#define GL_HOUSEKEEPING_H

#include "scan/os/sys.h"

#define GL_HOUSEKEEPING_INTERVAL GL_SECOND

/* Returns idle pages, recalls spans that are in use, and ends a process that has no other thread.
 */
void gl_keep_house(void);

#endif
