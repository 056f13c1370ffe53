/* payload.h - pointers inside what an asynchronous request is about to write. */
#ifndef GL_HELD_PAYLOAD_H
#define GL_HELD_PAYLOAD_H

#include "scan/roots/held/peek.h"

/* If `fd` is a pipe or a local socket, holds the words in the buffers until `request` is released,
 * and then as a message in that file. The caller holds the ledger's lock. */
void gl_hold_payload(struct gl_ledger *ledger, struct gl_channel *request, int fd,
                     struct gl_buffers buffers);

#endif
