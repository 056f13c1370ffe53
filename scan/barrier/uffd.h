/* uffd.h - userfaultfd's asynchronous write protection (Linux 6.7). */
#ifndef GL_UFFD_H
#define GL_UFFD_H

#include "scan/os/sys.h"

/* Returns a descriptor, or -errno. Closing it lifts the protection that was set through it. */
int gl_uffd_open(void);

/* Registers the mappings in `pages`, with nothing protected. */
bool gl_uffd_register(int fd, struct gl_range pages);

#endif
