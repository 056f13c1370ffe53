/* listening.h - whether a server has begun to listen. */
#ifndef TOOLS_PAUSES_LISTENING_H
#define TOOLS_PAUSES_LISTENING_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process or a descendant has a listening TCP or Unix socket other than gleaner's, or a
 * bound UDP socket. It only reads /proc, and connects to nothing. */
bool is_listening(pid_t pid);

#endif
