/* greying.h - giving the markers their work, from roots and dirty pages, and letting them finish
 * it. */
#ifndef GL_GREYING_H
#define GL_GREYING_H

#include "scan/cycle/cycle.h"

/* The failure of an exact verdict that could not read all that it had to. */
extern const char gl_unreadable_memory[];

/* Brings the lists of mappings and stacks up to date. */
const char *gl_cycle_list_roots(struct gl_cycle *cycle, bool detailed);

/* Queues the listed roots that `pass` selects. Its visitors are filled in here. */
const char *gl_cycle_grey_roots(struct gl_cycle *cycle, struct gl_root_pass pass);

/* Lists the roots, and queues all that may have changed since the last call: dirty pages, which it
 * arms again unless the world is `stopped`, and whatever no barrier tracks. In a large process, a
 * pause whose verdict need not be exact is hurried, and leaves out what grows with the process. */
const char *gl_cycle_grey_changes(struct gl_cycle *cycle, bool stopped);

/* The same after the verdict, under a barrier. */
const char *gl_cycle_grey_after_verdict(struct gl_cycle *cycle, bool brief);

/* Marks until nothing is grey, while the program runs. */
const char *gl_cycle_drain(struct gl_cycle *cycle);

/* The same with the world stopped, whatever it takes. `share` is that of the roots. */
const char *gl_cycle_drain_stopped(struct gl_cycle *cycle, enum gl_root_share share);

#endif
