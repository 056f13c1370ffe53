/* effects.h - what the collector has to do before and after certain system calls, whether the
 * program makes them through their libc function (effect_functions.c) or through syscall()
 * (syscall.c).
 *
 * Ownership  A struct gl_effect lives on the wrapper's stack, for one call.
 * Locking    Between `before` and `after` the collector may be held off, or stops deferred. So
 *            `after` must follow whenever the call returns.
 * Signals    In a handler that interrupted gleaner, what would wait for the collector is left out.
 * Fork       A child of vfork leaves its parent's collector alone. */
#ifndef GL_EFFECTS_H
#define GL_EFFECTS_H

#include "preload/host/host.h"

#include <errno.h>

struct gl_effect {
    long number;
    long args[6];
    /* What gl_effect_after has to finish. */
    enum {
        GL_EFFECT_NONE,
        GL_EFFECT_ASIDE,   /* the collector has stepped aside or stands by, and comes back */
        GL_EFFECT_SANDBOX, /* the same, and its threads first join the new sandbox */
        GL_EFFECT_FORK,    /* gl_before_fork was called */
        GL_EFFECT_DISCARD, /* see discarding.h */
    } begun;
    bool collector_was_running;
    bool fork_locked;
    bool first_to_lock_all;  /* this mlockall set gl_all_locked */
    bool returned_addresses; /* after ENOMEM */
};

/* Both leave errno alone. `result` is negative on failure. */
void gl_effect_before(struct gl_effect *effect);
void gl_effect_after(struct gl_effect *effect, long result);

/* After a failure: whether the collector was in the way, and has now made way for a retry. */
bool gl_effect_retry(struct gl_effect *effect, int error);

/* From the kernel's convention to libc's. */
GL_INLINE long gl_as_libc(long result)
{
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

#endif
