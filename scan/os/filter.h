/* filter.h - what a seccomp filter would do to the collector's system calls. */
#ifndef GL_FILTER_H
#define GL_FILTER_H

#include "scan/os/sys.h"

/* `program` is the address of a struct sock_fprog. Returns false unless the filter certainly allows
 * the calls that cycles cannot do without, and at worst fails the others; with `listens`, the
 * control socket's too. A program that cannot be read spares it, since the kernel refuses that. */
bool gl_filter_spares_collector(uintptr_t program, bool listens);

#endif
