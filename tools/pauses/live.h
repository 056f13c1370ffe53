/* live.h - the pauses of a running process. */
#ifndef TOOLS_PAUSES_LIVE_H
#define TOOLS_PAUSES_LIVE_H

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

/* A "pauses" document of its life so far or, unless `duration_ns` is 0, of that much time from now,
 * which SIGINT cuts short. Exits with a message if it cannot be read. */
json_t *live_pauses(pid_t pid, uint64_t duration_ns);

#endif
