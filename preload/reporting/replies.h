/* replies.h - answers each command with a raw stream (scan/report/format.h).
 *
 * A stream goes to a file in memory first, so that neither the collector nor a clone ever waits for
 * a reader.
 *
 * Ownership  The caller closes a reply's descriptor.
 * Locking    None: analyses take turns on the collector's thread. */
#ifndef GL_REPLIES_H
#define GL_REPLIES_H

#include "scan/report/protocol.h"

#include <stdbool.h>

struct gl_reply {
    int fd; /* a whole stream, among the service threads' descriptors; or -1, and why not */
    enum gl_error_code error;
    const char *reason;
};

/* From a service thread other than the collector's. */
struct gl_reply gl_reply_to(enum gl_command command, uint64_t viewer);

/* From a program thread. Returns NULL, or why there is no count. */
const char *gl_count_leaks(struct gl_amount *leaked);

/* On the collector's thread: the leaks and the profile. `signal` is ending the process, or is 0. */
struct gl_reply gl_reply_at_exit(int signal);

/* On the collector's thread: the heap and the leaks, or the leaks alone if memory is short. */
struct gl_reply gl_reply_to_save(enum gl_cause cause);

/* Writes the stream, or one that holds the error, to `file`. */
bool gl_reply_copy(struct gl_reply reply, int file);

/* From the constructor. */
void gl_replies_start(void);

#endif
