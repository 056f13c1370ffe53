/* payload.h - pointers inside data that the kernel moves later, or from file to file. */
#ifndef GL_HELD_PAYLOAD_H
#define GL_HELD_PAYLOAD_H

#include "scan/held/request_buffers.h"

/* If `fd` is a pipe or a local socket, holds the words in the buffers until `request` is released,
 * and then as a message in that file. The caller holds the ledger's lock. */
void gl_hold_payload(struct gl_ledger *ledger, struct gl_channel *request, int fd,
                     struct gl_buffers buffers);

/* Before a splice or tee. `to` is -1 if the file cannot be asked. Async-signal-safe. */
void gl_expect_splice(struct gl_ledger *ledger, int to);

#endif
