/* request_buffers.h - the buffers that an asynchronous request names.
 *
 * The kernel has not checked the request yet, so any address in it may be bad. */
#ifndef GL_REQUEST_BUFFERS_H
#define GL_REQUEST_BUFFERS_H

#include "scan/held/ledger.h"

/* The buffers that a request names: one of `length` bytes, or an array of `length` iovecs. */
struct gl_buffers {
    uintptr_t address;
    size_t length;
    bool is_vector;
};

/* Visits as many as can be read. */
void gl_buffers_each(struct gl_buffers buffers, gl_range_visitor *visit, void *context);

/* Holds the buffers themselves: the kernel copies an array of iovecs. */
void gl_hold_buffers(struct gl_ledger *ledger, struct gl_channel *channel,
                     struct gl_buffers buffers);

#endif
