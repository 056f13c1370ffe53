/* longest.h - this process's longest stall and longest pause, kept without ever waiting.
 *
 * Every function but the first may be called from any thread or signal handler. */
#ifndef GL_LONGEST_H
#define GL_LONGEST_H

#include "scan/stats/stalls.h"

/* While the process has one thread. */
void gl_longest_restart(void);

/* Pauses have one writer at a time. */
void gl_longest_add_pause(const struct gl_pause_record *pause);
void gl_longest_add_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns);

/* Zero if there was none. */
struct gl_stall gl_longest_stall(void);
struct gl_stall gl_longest_pause(void);

#endif
