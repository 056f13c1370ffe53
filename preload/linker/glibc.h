/* glibc.h - what differs between the versions of glibc, and what gleaner assumes of them all.
 *
 * The library binds to no symbol that libc.so.6 of glibc 2.17 lacks. Anything newer is looked up
 * at run time, and so is all that was in libpthread, libdl or librt before 2.34: loading those
 * would turn on locking in a program that has no threads.
 *
 * Nothing here keeps state or takes a lock, except that loading takes the loader's. */
#ifndef GL_GLIBC_H
#define GL_GLIBC_H

#include <link.h>
#include <stdbool.h>

/* Whether the host has at least version 2.`minor`. */
bool gl_glibc_since(unsigned minor);

/* NULL if the collector may run; otherwise the assumption that does not hold. */
const char *gl_glibc_objection(void);

/* Whether the marker can read the registers in a jmp_buf. */
bool gl_glibc_scrambles_as_known(void);

/* dlopen, which needs no libdl. Returns NULL on failure. */
const struct link_map *gl_glibc_load(const char *name);

/* Keeps dlsym from finding the wrappers of functions that are newer than this glibc. */
void gl_glibc_withdraw_newer(void);

/* What a wrapper calls if no module defines `name`. A program can find such a wrapper by a weak
 * reference. */
void *gl_glibc_substitute(const char *name);

#endif
