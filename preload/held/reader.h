/* reader.h - reading what a call was given, after it has returned.
 *
 * No address is trusted. A write to /dev/null succeeds whatever the buffer, and once the receiver
 * has the message, it may reuse, protect or unmap any of it.
 *
 * Signals  Async-signal-safe. */
#ifndef GL_HELD_READER_H
#define GL_HELD_READER_H

#include "scan/os/sys.h"

/* Starts as zero, and serves one call: what it has learnt goes stale. */
struct gl_reader {
    enum { GL_READER_UNDECIDED, GL_READER_CATCHES, GL_READER_PROBES, GL_READER_ASKS } way;
    uintptr_t probed_until;
};

/* Returns how many of the bytes could be copied. */
size_t gl_reader_copy(struct gl_reader *reader, void *to, uintptr_t from, size_t size);

#endif
