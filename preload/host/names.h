/* names.h - the program's name, and the paths of the files that the options name.
 *
 * Ownership  Start-up learns the name and the working directory, which are constant afterwards.
 * Signals    Only gl_publish_root_pid allocates.
 * Fork       Paths are expanded at each use, so a child gets files of its own. */
#ifndef GL_NAMES_H
#define GL_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* getenv, which works before libc is initialised too. */
const char *gl_environment(const char *name);

/* At start-up, once the options are parsed. */
void gl_names_init(void);

/* From the constructor: tells descendants to add their pid to file names. */
void gl_publish_root_pid(void);

const char *gl_program_name(void);

/* Whether this is the process that was started. Known only if some file is named. */
bool gl_is_root_process(void);

/* The name for a `stats`, `dump` or `events` pattern: absolute, and this process's own. */
bool gl_output_path(const char *pattern, char *path, size_t size);

/* Sends messages to this process's `log` file, if there is one. */
void gl_name_log(void);

/* At start-up: the `store` and `save` directories, as absolute paths that stay. */
const char *gl_store_path(void);
const char *gl_save_path(void);

#endif
