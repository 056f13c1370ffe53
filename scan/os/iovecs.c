#include "scan/os/iovecs.h"

#include <sys/uio.h>

bool gl_iovecs_each(struct gl_reader *reader, uintptr_t iovecs, size_t count,
                    gl_range_visitor *visit, void *context)
{
    struct iovec batch[32];
    for (size_t done = 0; done < count; done += GL_COUNT(batch)) {
        size_t wanted = gl_min(count - done, GL_COUNT(batch)) * sizeof *batch;
        size_t copied = gl_safe_read_some(reader, batch, iovecs + done * sizeof *batch, wanted);
        for (size_t i = 0; i < copied / sizeof *batch; i++)
            visit(context, gl_range_at((uintptr_t)batch[i].iov_base, batch[i].iov_len));
        if (copied < wanted)
            return false;
    }
    return true;
}
