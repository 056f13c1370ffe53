#include "scan/os/safe_read.h"

#include "scan/os/guard.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/uio.h>

bool gl_word_equals(uintptr_t address, uint32_t expected)
{
    uint32_t unused = 0; /* no waiter is woken, and none is moved here */
    return gl_sys(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &unused, expected) >= 0;
}

/* The cheapest call that reads memory: it copies the mask before it rejects the operation. */
static bool page_is_readable(uintptr_t address)
{
    enum { NO_OPERATION = -1 };
    return gl_sys(SYS_rt_sigprocmask, NO_OPERATION, gl_align_down(address, GL_PAGE), NULL,
                  sizeof(uint64_t)) == -EINVAL;
}

bool gl_is_readable(uintptr_t start, size_t size)
{
    struct gl_range rest = gl_range_at(start, size);
    while (rest.start < rest.end && page_is_readable(rest.start))
        rest.start = gl_align_up(rest.start + 1, GL_PAGE);
    return rest.start >= rest.end && rest.end - start == size;
}

static enum gl_read_method choose_method(enum gl_read_method if_faults_are_caught)
{
    /* Until the handler is installed there is one thread, so a page stays as it was probed. */
    if (!gl_guard_has_handler())
        return GL_READ_AFTER_PROBE;
    return gl_signal_mask(SIG_BLOCK, 0) & GL_FAULT_SIGNALS ? GL_READ_BY_KERNEL
                                                           : if_faults_are_caught;
}

static bool read_within_page(struct gl_reader *reader, void *to, uintptr_t from, size_t size)
{
    if (reader->is_trusted && reader->is_trusted(from))
        return gl_cpu_copy(to, from, size);
    if (reader->method == GL_READ_UNDECIDED)
        reader->method = choose_method(GL_READ_DIRECTLY);
    if (reader->method == GL_READ_BY_KERNEL) {
        struct iovec local = {to, size}, remote = {(void *)from, size};
        long copied = gl_sys(SYS_process_vm_readv, gl_sys(SYS_gettid), &local, 1, &remote, 1, 0);
        if (copied >= 0 || copied == -EFAULT)
            return copied == (long)size;
        reader->method = GL_READ_AFTER_PROBE; /* a filter refuses the call */
    }
    uintptr_t page_end = gl_align_up(from + 1, GL_PAGE);
    if (reader->method == GL_READ_AFTER_PROBE && reader->probed_until != page_end) {
        if (!page_is_readable(from))
            return false;
        reader->probed_until = page_end;
    }
    return gl_cpu_copy(to, from, size);
}

size_t gl_safe_read_some(struct gl_reader *reader, void *to, uintptr_t from, size_t size)
{
    if (from < GL_PAGE || from > INTPTR_MAX)
        return 0;
    struct gl_reader once;
    if (!reader) {
        once = (struct gl_reader){.method = choose_method(GL_READ_AFTER_PROBE)};
        reader = &once;
    }
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        part = gl_min(size - done, GL_PAGE - (from + done) % GL_PAGE);
        if (!read_within_page(reader, (char *)to + done, from + done, part))
            break;
    }
    return done;
}
