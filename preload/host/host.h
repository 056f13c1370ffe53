/* host.h - what the files that face the program share. */
#ifndef GL_HOST_H
#define GL_HOST_H

#include "scan/heap/cache.h"
#include "scan/options/options.h"

#define GL_EXPORT __attribute__((visibility("default")))

/* Exports a function of this file under a second name. */
#define GL_ALIAS(name, function) \
    __asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", " #function)

extern struct gl_heap gl_heap;
extern struct gl_options gl_options; /* constant once gl_host_init has returned */

extern bool *gl_host_ready;
void gl_host_init_slowly(void);

/* Parses the options and readies the heap, once. Safe before any constructor. */
GL_INLINE void gl_host_init(void)
{
    if (GL_UNLIKELY(!*gl_host_ready))
        gl_host_init_slowly();
}

/* The definition that the program would use without gleaner: looked up once, and never NULL
 * (see gl_glibc_substitute). The lookup is async-signal-safe. This is also the way to call a
 * function that libc.so.6 of glibc 2.17 lacks.
 *
 *     GL_NEXT(write);                    at file scope
 *     gl_next(write)(fd, buffer, size);
 */
struct gl_next {
    const char *name;
    void *_Atomic address;
};

void *gl_next_resolve(struct gl_next *next);
void *gl_next_find(struct gl_next *next); /* NULL while no module has it */

#define GL_NEXT(function)                    \
    static struct gl_next gl_next_##function \
        __attribute__((section("gl_next"), used, aligned(16))) = {.name = #function}

GL_INLINE void *gl_next_address(struct gl_next *next)
{
    void *address = gl_peek(&next->address);
    return GL_LIKELY(address) ? address : gl_next_resolve(next);
}

#define gl_next(function) ((__typeof__(&(function)))gl_next_address(&gl_next_##function))

/* Whether this is a child of vfork, which shares our memory and must not change our records. */
bool gl_in_vfork_child(void);

/* The name for a `stats`, `dump` or `events` pattern: absolute, and this process's own. */
bool gl_output_path(const char *pattern, char *path, size_t size);
const char *gl_program_name(void);

/* Sends messages to this process's `log` file, if there is one. */
void gl_name_log(void);

/* The calling thread's cache, for the fast paths. Never NULL: gl_no_cache is empty and has no room.
 */
extern __thread struct gl_cache *gl_local_cache;
extern struct gl_cache gl_no_cache;

#endif
