/* rebinding.h - changes what names bind to, by writing to libc's tables and to our own.
 *
 * Locking  The first two functions are for start-up, and take no lock. gl_redirect_libc has one,
 *          which it takes with stops deferred and signals blocked.
 * Fork     That lock is held across fork, so no child finds a table half patched. */
#ifndef GL_REBINDING_H
#define GL_REBINDING_H

#include <stdbool.h>
#include <stdint.h>

/* Overwrites a word of libc's, read-only or not. Does nothing if it is elsewhere. */
void gl_patch_libc(const void *word, uintptr_t value);

/* Makes the loader pass over those of our definitions whose names begin with `prefix`.
 * References that it has bound already stay. */
void gl_withdraw_symbols(const char *prefix);

/* Makes libc's own symbol table lead to our allocator and sigaction, for dlsym on libc's handle;
 * with `wrappers`, to everything that we interpose, for a library that binds to libc first
 * (RTLD_DEEPBIND). After start-up. */
void gl_redirect_libc(bool wrappers);

void gl_rebinding_lock(void);
void gl_rebinding_unlock(void);

#endif
