/* confinement.h - the calls with which a program builds a sandbox: changes of user, root,
 * namespace and descriptor table, seccomp and Landlock.
 *
 * The collector has to open /proc before it is out of reach, and its threads have to end up as
 * confined as the program. New threads inherit that. Where they could not open /proc, the old ones
 * stay and make the same call.
 *
 * This is part of effects.h, and has its contract. */
#ifndef GL_CONFINEMENT_H
#define GL_CONFINEMENT_H

#include "preload/libc/effects.h"

/* May set the collector aside, or have it stand by: the caller lets it come back. */
void gl_confinement_before(struct gl_effect *effect);

/* After the call has succeeded, and before the collector comes back. */
void gl_confinement_follow(const struct gl_effect *effect);

#endif
