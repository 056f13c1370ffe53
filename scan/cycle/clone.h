/* clone.h - marking in a copy-on-write clone of the process: the snapshot barrier, and inspection.
 *
 * The clone is a child of the collector's thread with no exit signal, so the program's wait does
 * not see it. It holds none of the program's descriptors, and dies with that thread. */
#ifndef GL_CLONE_H
#define GL_CLONE_H

#include "scan/cycle/cycle.h"
#include "scan/cycle/inspection.h"

/* The failure after which another barrier should be tried. */
extern const char gl_no_clone[];

/* Clones the process in a pause of `kind`. The clone marks, and then runs `inspector`. What that
 * writes to gl_inspection_pipe, `receive` reads in the parent meanwhile; it may be NULL. */
typedef bool gl_clone_receiver(struct gl_cycle *cycle, int fd);
const char *gl_clone_run(struct gl_cycle *cycle, enum gl_pause_kind kind, gl_inspector *inspector,
                         void *context, gl_clone_receiver *receive);
int gl_inspection_pipe(const struct gl_inspection *inspection);

/* The same for a report, with an exact marking. */
const char *gl_inspect_in_clone(struct gl_cycle *cycle, gl_inspector *inspector, void *context);

/* Round the life of any clone. Returns whether one may be made; either way, unreserve. */
bool gl_clone_reserve(void);
void gl_clone_unreserve(void);

/* False once the program is about to call execve. */
bool gl_clone_is_allowed(void);

/* Before execve, which would leave a zombie: ends any clone, and allows none for a second. */
void gl_clone_make_way(void);

/* Cuts that second short, once it is clear that the execve failed. */
void gl_clone_allow(void);

/* The CPU time of all clones so far. */
uint64_t gl_clones_cpu_ns(void);

void gl_clone_after_fork(void);

#endif
