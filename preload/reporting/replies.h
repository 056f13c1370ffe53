/* replies.h - makes reports. Each goes to a file in memory first, so that neither the collector
 * nor a clone ever waits for a reader. */
#ifndef GL_REPLIES_H
#define GL_REPLIES_H

#include "scan/report/protocol.h"

#include <stdbool.h>

struct gl_reply {
    int fd; /* a whole stream, among the service threads' descriptors; or -1, and why not */
    enum gl_error_code error;
    const char *reason;
};

/* From a service thread other than the collector's. The caller closes the descriptor. */
struct gl_reply gl_reports_answer(enum gl_command command);

/* From a program thread. Returns NULL, or why there is no count. */
const char *gl_reports_count_leaks(struct gl_amount *leaked);

void gl_reports_after_fork(void);

#endif
