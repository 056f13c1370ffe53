/* pacing.h - what a cycle tells the pacer and the throttle (scan/pacer), in the order of the calls.
 */
#ifndef GL_PACING_H
#define GL_PACING_H

#include "scan/cycle/cycle.h"

void gl_cycle_begin_pacing(struct gl_cycle *cycle);

/* When marking starts, or starts over with another barrier. */
void gl_cycle_pace_anew(struct gl_cycle *cycle);

/* Lets the heap grow as far as marking has got. Returns false once the cycle is interrupted, so it
 * suits gl_marking_drain. */
bool gl_cycle_pace(void *cycle);

/* Between two rounds: spreads what room is left over those to come. */
void gl_cycle_pace_round(struct gl_cycle *cycle);

/* After that, if the rounds do not get shorter: slows allocation down. Returns false if it is as
 * slow as it gets. */
bool gl_cycle_hold_back(struct gl_cycle *cycle);

/* Ends both. */
void gl_cycle_pace_verdict(struct gl_cycle *cycle);

void gl_cycle_pace_after_marking(struct gl_cycle *cycle);

/* The same while pages are being evicted. */
void gl_cycle_pace_eviction(struct gl_cycle *cycle);

/* After the sweep, or in place of it: sets the next trigger and goal. */
void gl_cycle_teach_pacer(struct gl_cycle *cycle);

/* Once the record has the cycle's cost. */
void gl_cycle_end_pacing(struct gl_cycle *cycle);

#endif
