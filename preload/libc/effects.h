/* effects.h - what the collector has to do round certain system calls, whether the program makes
 * them through their libc function or through syscall(). */
#ifndef GL_EFFECTS_H
#define GL_EFFECTS_H

#include "preload/host/host.h"

#include <errno.h>

struct gl_effect {
    long number;
    long args[6];
    enum {
        GL_EFFECT_NONE,
        GL_EFFECT_ASIDE,
        GL_EFFECT_SANDBOX,
        GL_EFFECT_FORK,
        GL_EFFECT_DISCARD
    } begun;
    bool token, short_of_addresses;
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
