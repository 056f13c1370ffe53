#include "scan/held/peek.h"

#include <errno.h>
#include <sys/uio.h>

/* rt_sigprocmask copies the mask before it rejects the operation. */
static bool page_is_readable(uintptr_t page)
{
    enum { NO_OPERATION = -1 };
    return gl_sys(SYS_rt_sigprocmask, NO_OPERATION, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

bool gl_is_readable(uintptr_t start, size_t size)
{
    uintptr_t first = gl_align_down(start, GL_PAGE);
    uintptr_t last = gl_align_down(start + gl_excess(size, 1), GL_PAGE);
    return first <= last && page_is_readable(first) && (first == last || page_is_readable(last));
}

bool gl_try_read(void *to, uintptr_t from, size_t size)
{
    if (!gl_is_readable(from, size))
        return false;
    memcpy(to, (const void *)from, size);
    return true;
}

void gl_buffers_each(struct gl_buffers buffers, gl_range_visitor *visit, void *context)
{
    enum { BATCH = 16, MOST_BUFFERS = 1 << 14 }; /* io_uring accepts no more */
    if (!buffers.is_vector) {
        visit(context, (struct gl_range){buffers.address, buffers.address + buffers.length});
        return;
    }
    struct iovec batch[BATCH];
    for (size_t done = 0; done < buffers.length && buffers.length <= MOST_BUFFERS; done += BATCH) {
        size_t length = gl_min(buffers.length - done, BATCH);
        if (!gl_try_read(batch, buffers.address + done * sizeof *batch, length * sizeof *batch))
            return;
        for (size_t i = 0; i < length; i++) {
            uintptr_t start = (uintptr_t)batch[i].iov_base;
            visit(context, (struct gl_range){start, start + batch[i].iov_len});
        }
    }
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
