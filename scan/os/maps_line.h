/* maps_line.h - the fields of one line of /proc/PID/maps. Async-signal-safe. */
#ifndef GL_MAPS_LINE_H
#define GL_MAPS_LINE_H

#include "scan/os/sys.h"

struct gl_maps_line {
    struct gl_range range;
    bool readable, writable, executable, shared;
    uint64_t offset, file_system, inode;
    const char *name; /* inside the line; empty for anonymous memory */
};

/* Returns false if the line is malformed. */
bool gl_maps_line_parse(const char *line, struct gl_maps_line *fields);

#endif
