/* choice.h - which barrier serves the next cycle. */
#ifndef GL_CHOICE_H
#define GL_CHOICE_H

#include "scan/barrier/barrier.h"

/* The best barrier that is not known to fail, starting from the one in `options`. Probes on first
 * use, so it belongs on the collector's thread. `passed_over` has a bit for each kind to skip. */
enum gl_barrier_kind gl_choose_barrier(const struct gl_options *options, unsigned passed_over);

/* NULL for the kinds that track no pages. */
const struct gl_barrier *gl_barrier_of(enum gl_barrier_kind kind);

/* From any thread: no cycle that starts later uses it. Returns false if it was so already. */
bool gl_bar_barrier(enum gl_barrier_kind kind);

/* In a forked child, which may lack rights that its parent had. */
void gl_forget_probes(void);

#endif
