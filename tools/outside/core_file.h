/* core_file.h - a target from a core that the kernel or gdb wrote. */
#ifndef TOOLS_OUTSIDE_CORE_FILE_H
#define TOOLS_OUTSIDE_CORE_FILE_H

#include "tools/outside/target.h"

enum { CORE_SEGMENTS_MAX = 1 << 20, CORE_THREADS_MAX = 1 << 16, CORE_NOTES_LIMIT_MIB = 1024 };

/* `target` must be zeroed. The core's binaries are sought under `root`, which may be NULL, and have
 * to be the ones that the process loaded. */
bool core_file_open(struct target *target, const char *path, const char *root,
                    struct problem *problem);

#endif
