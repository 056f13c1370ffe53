/* assists.h - marking on a program thread that has got ahead of the collector.
 *
 * The thread is borrowed (borrowing.h), and marks on a stack of the collector's: its own may be
 * tiny, and whatever marking left there or in its registers would keep garbage. */
#ifndef GL_ASSISTS_H
#define GL_ASSISTS_H

#include "scan/os/sys.h"

/* A gl_assist (throttle.h). */
bool gl_assist_marking(uint64_t deadline_ns);

/* In a forked child, which has none of the threads that were assisting. */
void gl_assists_after_fork(void);

#endif
