/* outside.h - reports on a heap from outside: that of a process which does not answer on a control
 * socket, or the one in a core file. */
#ifndef TOOLS_OUTSIDE_OUTSIDE_H
#define TOOLS_OUTSIDE_OUTSIDE_H

#include "scan/report/protocol.h"
#include "tools/io/input.h"

#include <stdbool.h>
#include <sys/types.h>

struct outside_request {
    enum gl_command command; /* GL_COMMAND_LEAKS or GL_COMMAND_HEAP */
    pid_t pid;               /* 0 for a core */
    const char *core;
    const char *root; /* the directory under which a core's binaries lie, or NULL for / */
    bool contents;    /* show some bytes of the blocks */
};

/* On success `stream` is a whole raw report (scan/report/format.h), whose data the caller frees.
 * A problem's text names the process or the file, and the cause. */
bool outside_inspect(const struct outside_request *request, struct bytes *stream,
                     struct problem *problem);

#endif
