#include "scan/held/request_buffers.h"

#include "scan/os/iovecs.h"

void gl_buffers_each(struct gl_buffers buffers, gl_range_visitor *visit, void *context)
{
    enum { MOST_BUFFERS = 1 << 14 }; /* io_uring accepts no more */
    if (!buffers.is_vector)
        visit(context, gl_range_at(buffers.address, buffers.length));
    else if (buffers.length <= MOST_BUFFERS)
        gl_iovecs_each(NULL, buffers.address, buffers.length, visit, context);
}

struct holding {
    struct gl_ledger *ledger;
    struct gl_channel *channel;
};

static void hold_buffer(void *context, struct gl_range buffer)
{
    const struct holding *holding = context;
    gl_ledger_hold(holding->ledger, holding->channel, buffer.start);
}

void gl_hold_buffers(struct gl_ledger *ledger, struct gl_channel *channel,
                     struct gl_buffers buffers)
{
    gl_buffers_each(buffers, hold_buffer, &(struct holding){ledger, channel});
}
