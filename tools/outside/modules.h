/* modules.h - the program and its libraries, going by the ELF headers in a target's mappings. */
#ifndef TOOLS_OUTSIDE_MODULES_H
#define TOOLS_OUTSIDE_MODULES_H

#include "tools/outside/target.h"

/* Fills target->modules and target->segments, but for what stat would say of the files. */
void modules_find(struct target *target);

/* The first whose file's name starts with `prefix`, or NULL. */
const struct loaded_module *module_named(const struct target *target, const char *prefix);

/* glibc's library or, in a program without it, the executable; or NULL. */
const struct loaded_module *module_of_libc(const struct target *target);

/* Notes which file it is, for one without a build id. */
struct stat;
void module_set_file(struct loaded_module *module, const struct stat *file);

#endif
