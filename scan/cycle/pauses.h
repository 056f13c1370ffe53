/* pauses.h - stopping and releasing the world for a cycle, with a record of each pause. */
#ifndef GL_PAUSES_H
#define GL_PAUSES_H

#include "scan/cycle/cycle.h"

/* Returns NULL with the world stopped. A pause is recorded when it is released, or when it fails.
 */
const char *gl_cycle_stop(struct gl_cycle *cycle, enum gl_pause_kind kind);
void gl_cycle_release(struct gl_cycle *cycle);

/* The same stop, but it wakes the threads that are asleep in a system call too. */
const char *gl_cycle_stop_all(struct gl_cycle *cycle, enum gl_pause_kind kind);

uint64_t gl_cycle_pause_target_ns(const struct gl_cycle *cycle);

/* The pauses in which parking moves pages (page_moves.c). */
struct gl_pauser gl_cycle_pauser(struct gl_cycle *cycle);

#endif
