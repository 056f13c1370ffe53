/* scratch.h - a temporary directory for the files that a launched program's processes write. */
#ifndef TOOLS_LAUNCH_SCRATCH_H
#define TOOLS_LAUNCH_SCRATCH_H

#include <stddef.h>
#include <sys/types.h>

/* Returns the path of a new directory, which is removed at exit. Only a process that is told the
 * path can reach it, but under any user id: daemons drop their privileges. Name the files
 * "KIND.%p", as in text_of("stats=%s/stats.%%p", directory). */
const char *scratch_create(void);

struct scratch_file {
    pid_t pid;
    char *path;
};

/* The regular files "KIND.PID[.STAMP]" in `directory`: those of `first`, then by pid and stamp. */
size_t scratch_list(const char *directory, const char *kind, pid_t first,
                    struct scratch_file **files);
void scratch_list_free(struct scratch_file *files, size_t count);

/* Removes every scratch directory now. */
void scratch_remove_all(void);

#endif
