/* symbols.h - looks up the dynamic symbols of the loaded modules.
 *
 * Lookups find the default version of a function or an object. Those by name take NULL for a module
 * that defines nothing.
 *
 * Locking  None, not even the loader's.
 * Signals  Everything here is async-signal-safe, and works before start-up. */
#ifndef GL_SYMBOLS_H
#define GL_SYMBOLS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct gl_symbol_table {
    Elf64_Sym *symbols;
    const char *names;
    size_t count;
};

/* Both need a module. The second returns NULL if that does not define `name`. */
struct gl_symbol_table gl_symbol_table_of(const struct link_map *module);
Elf64_Sym *gl_symbol_entry(const struct link_map *module, const char *name);

void *gl_symbol_in(const struct link_map *module, const char *name);

/* The first module from `module` on, in the order of loading, that defines `name`; or NULL. */
const struct link_map *gl_module_with(const struct link_map *module, const char *name);

/* The ELF header in memory, or NULL. The module may be one that is being unloaded. */
const Elf64_Ehdr *gl_module_header(const struct link_map *module);

/* In any module, so NULL only if none has it. */
void *gl_symbol(const char *name);

/* Whether some module refers to `name` without defining it. Only at start-up. */
bool gl_is_imported(const char *name);

const struct link_map *gl_own_module(void);

/* Both look only among the modules that were loaded after ours. */
const struct link_map *gl_next_module_with(const char *name);
const struct link_map *gl_libc_module(void);

/* Whether the program's calls come to us, as they do not if we were loaded after libc. */
bool gl_is_interposed(void);

bool gl_module_is_glibc(const struct link_map *module);
bool gl_module_may_be_unloaded(const struct link_map *module);

#endif
