/* filter.h - what a seccomp filter would do to a system call of the collector's. */
#ifndef GL_FILTER_H
#define GL_FILTER_H

#include "scan/os/sys.h"

struct sock_fprog;

enum gl_outcome { GL_FILTER_ALLOWS, GL_FILTER_FAILS, GL_FILTER_HARMS };

/* Whether `program` is the address of a struct sock_fprog that has instructions, all readable. */
bool gl_filter_is_readable(uintptr_t program);

/* The worst over all arguments. What is not understood harms. */
enum gl_outcome gl_filter_outcome(const struct sock_fprog *program, long number);

#endif
