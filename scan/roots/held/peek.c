#include "scan/roots/held/peek.h"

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

void gl_hold_iovecs(struct gl_ledger *ledger, struct gl_channel *channel, uintptr_t array,
                    size_t count)
{
    enum { BATCH = 16, MOST_BUFFERS = 1 << 14 }; /* io_uring accepts no more */
    struct iovec batch[BATCH];
    for (size_t done = 0; done < count && count <= MOST_BUFFERS; done += BATCH) {
        size_t length = gl_min(count - done, BATCH);
        if (!gl_try_read(batch, array + done * sizeof *batch, length * sizeof *batch))
            return;
        for (size_t i = 0; i < length; i++)
            gl_ledger_hold(ledger, channel, (uintptr_t)batch[i].iov_base);
    }
}
