/* snapshot.h - a target from a running process, which is stopped only for a moment.
 *
 * A small process is copied while it stands still. A larger one is made to fork (injection.h), and
 * its child, which never runs, is read instead. Where that is not safe, it is copied all the same.
 *
 * Signals  The caller keeps all of them blocked, so that nothing but SIGKILL ends it halfway. If
 *          its parent dies, reads fail, which brings it to snapshot_release. */
#ifndef TOOLS_OUTSIDE_SNAPSHOT_H
#define TOOLS_OUTSIDE_SNAPSHOT_H

#include "tools/outside/injection.h"
#include "tools/outside/proc_files.h"

struct snapshot {
    struct target target;

    pid_t requester; /* the caller's parent */
    pid_t via;       /* a thread that has not ended */
    int memory;      /* of the process itself */
    struct target survey;
    struct mapping_traits traits;
    struct injector injector;
    struct tracer tracer;

    pid_t child, child_inside; /* the second as the process knows it */
    int child_memory;
    uint64_t reserve, next_watch_ns;
    struct gl_range copies;
};

/* `snapshot` stays in place. Release it even after a failure. */
bool snapshot_take(struct snapshot *snapshot, pid_t pid, pid_t requester, struct problem *problem);

/* Ends the child and frees the copy. The target then has no extents, but all else. */
void snapshot_release(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

#endif
