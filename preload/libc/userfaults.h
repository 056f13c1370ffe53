/* userfaults.h - making way for a program that serves page faults itself, with userfaultfd.
 *
 * This is part of effects.h, and has its contract. */
#ifndef GL_USERFAULTS_H
#define GL_USERFAULTS_H

#include <stdint.h>

/* Leaves errno alone. */
void gl_before_ioctl(unsigned request, uintptr_t argument);

#endif
