/* symbols.h - the dynamic symbols of the loaded modules. */
#ifndef GL_SYMBOLS_H
#define GL_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

struct gl_next;

/* Whether the next definition is glibc's own, rather than another preloaded library's. */
bool gl_next_is_glibc(const struct gl_next *next);

/* Overwrites a word of libc's, read-only or not. Does nothing if it is elsewhere. */
void gl_patch_libc(const void *word, uintptr_t value);

/* Makes libc's own symbol table lead to our allocator and sigaction, for dlsym on libc's handle;
 * with `wrappers`, to everything that we interpose, for a library that binds to libc first
 * (RTLD_DEEPBIND). */
void gl_redirect_libc(bool wrappers);

#endif
