/* steps.h - the ways of marking other than cycle.c's, and the steps that they borrow from it. */
#ifndef GL_STEPS_H
#define GL_STEPS_H

#include "scan/cycle/cycle.h"
#include "scan/cycle/forecast.h"

/* ---- Ways of marking. Each ends with every reachable block of an earlier epoch marked. ---- */

const char *gl_mark_stopped(struct gl_cycle *cycle);
const char *gl_mark_in_clone(struct gl_cycle *cycle);

/* Without a barrier, and so only with nearly every such block marked. */
const char *gl_mark_optimistically(struct gl_cycle *cycle);

/* ---- Steps of cycle.c ---- */

/* For an exact verdict, the last attempt at mark termination outlasts the pause target if it must.
 */
enum { GL_MOST_TERMINATION_ATTEMPTS = 8 };

/* Asks the kernel what it holds, and sets how far the roots are pursued. */
const char *gl_cycle_ask_kernel(struct gl_cycle *cycle, bool exact);
const char *gl_cycle_start_pause(struct gl_cycle *cycle);

/* Leaves the time spent scanning in *scan_ns. */
const char *gl_cycle_mark_round(struct gl_cycle *cycle, uint64_t *scan_ns);

/* Sets *done if marking has ended. Unless `last`, it gives up when the pause target is over. */
const char *gl_cycle_mark_termination(struct gl_cycle *cycle, bool last, bool *done);

/* With the world stopped: the blocks that exist now are those that the sweep will judge. */
void gl_cycle_close_epoch(struct gl_cycle *cycle);

/* Under a barrier, after a verdict that need not be exact: marks what its pause has left out. */
const char *gl_cycle_mark_leftovers(struct gl_cycle *cycle);

/* ---- Checks of the verdict ---- */

/* Where marking may have been outrun: if much seems to die at once, spares what goes on changing.
 */
const char *gl_cycle_watch_the_doomed(struct gl_cycle *cycle, struct gl_forecast doomed);

/* After it, with the program running: marks what a thread had in pieces at that moment. */
void gl_cycle_find_torn_pointers(struct gl_cycle *cycle);

/* With the world stopped and marking done: marks again, and aborts if a block was missed. */
void gl_cycle_verify_marks(struct gl_cycle *cycle);

/* Likewise: whether each slot that a suspended thread points to is marked, allocated or not. */
bool gl_cycle_registers_are_marked(const struct gl_cycle *cycle);

#endif
