/* lines.h - reading files of /proc, on a thread with private descriptors. */
#ifndef GL_HELD_LINES_H
#define GL_HELD_LINES_H

#include "scan/os/sys.h"

/* Visits each line, cut to 4 KiB and without its newline. Returns how many, or -errno. */
long gl_each_line(const char *path, void (*visit)(void *context, const char *line), void *context);

/* Reads the number that follows `name` in `line`. Leaves *value alone if there is no such name. */
bool gl_line_field(const char *line, const char *name, unsigned base, uint64_t *value);

#endif
