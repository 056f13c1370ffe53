/* symbols.h - the dynamic symbols of the loaded modules.
 *
 * Lookups take no lock and are async-signal-safe. They find the default version of a function or an
 * object, and take NULL for a module that defines nothing. */
#ifndef GL_SYMBOLS_H
#define GL_SYMBOLS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct gl_next;

/* Whether the next definition is glibc's own, rather than another preloaded library's. */
bool gl_next_is_glibc(const struct gl_next *next);

/* Overwrites a word of libc's, read-only or not. Does nothing if it is elsewhere. */
void gl_patch_libc(const void *word, uintptr_t value);

void *gl_symbol_in(const struct link_map *module, const char *name);

/* The first module from `module` on, in the order of loading, that defines `name`; or NULL. */
const struct link_map *gl_module_with(const struct link_map *module, const char *name);

/* The ELF header in memory, or NULL. The module may be one that is being unloaded. */
const Elf64_Ehdr *gl_module_header(const struct link_map *module);

/* In any module, so NULL only if none has it. */
void *gl_symbol(const char *name);

const struct link_map *gl_own_module(void);

/* Whether the program's calls come to us, as they do not if we were loaded after libc. */
bool gl_is_interposed(void);

/* Makes the loader pass over those of our definitions whose names begin with `prefix`.
 * References that it has bound already stay. */
void gl_withdraw_symbols(const char *prefix);

/* Makes libc's own symbol table lead to our allocator and sigaction, for dlsym on libc's handle;
 * with `wrappers`, to everything that we interpose, for a library that binds to libc first
 * (RTLD_DEEPBIND). */
void gl_redirect_libc(bool wrappers);

#endif
