/* lines.h - reading files of /proc, on a thread with private descriptors. */
#ifndef GL_LINES_H
#define GL_LINES_H

#include "scan/os/sys.h"

typedef void gl_line_visitor(void *context, const char *line);

/* Both visit each line of the file, cut to 4 KiB and without its newline, and return how many
 * there were, or -errno. The second leaves the descriptor's offset alone. */
long gl_each_line(const char *path, gl_line_visitor *visit, void *context);
long gl_each_line_of(int fd, gl_line_visitor *visit, void *context);

/* The same, but it reads no further once the visitor has set *enough. */
long gl_each_line_until(int fd, gl_line_visitor *visit, void *context, const bool *enough);

/* Reads the number that follows `name` in `line`. Leaves *value alone if there is no such name. */
bool gl_line_field(const char *line, const char *name, unsigned base, uint64_t *value);

#endif
