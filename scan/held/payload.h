/* payload.h - pointers inside data that the kernel moves later. */
#ifndef GL_HELD_PAYLOAD_H
#define GL_HELD_PAYLOAD_H

#include "scan/held/request_buffers.h"

/* If `fd` is a pipe or a local socket, holds the words in the buffers until `request` is released,
 * and then as a message in that file. The caller holds the ledger's lock. */
void gl_hold_payload(struct gl_ledger *ledger, struct gl_channel *request, int fd,
                     struct gl_buffers buffers);

#endif
