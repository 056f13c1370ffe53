/* next.h - the definition of a function that the program would use without gleaner.
 *
 *     GL_NEXT(write);                    at file scope
 *     gl_next(write)(fd, buffer, size);
 *
 * This is how a wrapper calls what it wraps, and the way to call a function that libc.so.6 of glibc
 * 2.17 lacks. The address is looked up once, and is never NULL (see gl_glibc_substitute).
 *
 * Locking  None.
 * Signals  The lookup is async-signal-safe, and works before start-up. */
#ifndef GL_NEXT_H
#define GL_NEXT_H

#include "preload/host/host.h"

struct gl_next {
    const char *name;
    void *_Atomic address;
};

void *gl_next_resolve(struct gl_next *next);
void *gl_next_find(struct gl_next *next); /* NULL while no module has it */

/* Whether the next definition is glibc's own, rather than another preloaded library's. */
bool gl_next_is_glibc(const struct gl_next *next);

/* The section lists them all, for gl_redirect_libc. */
#define GL_NEXT(function)                    \
    static struct gl_next gl_next_##function \
        __attribute__((section("gl_next"), used, aligned(16))) = {.name = #function}

GL_INLINE void *gl_next_address(struct gl_next *next)
{
    void *address = gl_load_relaxed(&next->address);
    return GL_LIKELY(address) ? address : gl_next_resolve(next);
}

#define gl_next(function) ((__typeof__(&(function)))gl_next_address(&gl_next_##function))

#endif
