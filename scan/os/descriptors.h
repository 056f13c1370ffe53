/* descriptors.h - an empty descriptor table for a thread of the collector's.
 *
 * The kernel makes a new table only as a copy, whose descriptors then have to be closed. That
 * leaves the program's record locks alone, since those belong to its own table. */
#ifndef GL_DESCRIPTORS_H
#define GL_DESCRIPTORS_H

#include <stdbool.h>

/* If not, the thread has to be cloned with a copy of the whole table. */
bool gl_descriptors_can_unshare(void);

/* On the new thread, which `shares` the program's table or else has a copy. */
bool gl_descriptors_detach(bool shares);

#endif
