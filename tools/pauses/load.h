/* load.h - a shell command that gives a server work, after which the server is ended. */
#ifndef TOOLS_PAUSES_LOAD_H
#define TOOLS_PAUSES_LOAD_H

#include "tools/launch/launch.h"

#include <jansson.h>

/* Set the first three and leave the rest zero. Without a command, both functions do nothing. */
struct load {
    const char *command;
    const char *ready; /* succeeds once the server is ready; NULL to wait until it listens */
    bool to_stderr;    /* the report has stdout */

    json_t *result; /* of the last run: start_us, wall_us, and failure or null */
    pid_t driver;
    struct load_state *state;
};

/* Before each launch. */
void load_attach(struct load *load, struct launch *launch);

/* After it. Ends what is left of the load, and sets `result`. The SIGTERM that ended the server is
 * taken out of `outcome`. Exits with a message if the server never became ready. */
void load_finish(struct load *load, struct outcome *outcome);

#endif
