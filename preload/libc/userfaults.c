#include "preload/libc/userfaults.h"

#include "preload/linker/next.h"
#include "preload/process/start.h"
#include "scan/os/program_flags.h"
#include "scan/os/safe_read.h"
#include "scan/runtime/collector.h"

#include <stdarg.h>
#include <sys/ioctl.h>

/* Older headers lack these: USERFAULTFD_IOC_NEW of /dev/userfaultfd, and UFFDIO_REGISTER. */
struct registration {
    uint64_t start, bytes, mode, offered;
};
#define NEW_DESCRIPTOR _IO(0xaa, 0)
#define REGISTER _IOWR(0xaa, 0, struct registration)

void gl_before_ioctl(unsigned request, uintptr_t argument)
{
    struct registration registration;
    if ((request != NEW_DESCRIPTOR && request != REGISTER) || gl_collector_retired() ||
        !gl_collector_can_wait())
        return;
    gl_ensure_started();
    gl_collector_give_up(GL_BARRIER_UFFD); /* a mapping can be registered only once */
    if (request != REGISTER || !gl_safe_read(&registration, argument, sizeof registration))
        return;
    struct gl_range range = gl_range_at(registration.start, registration.bytes);
    if (!gl_range_overlaps(range, gl_chunks_range(&gl_heap.chunks)))
        return;
    gl_collector_recall(range);
    gl_heap_flag(&gl_heap, range, GL_SPAN_PROTECTED | GL_SPAN_REMAPPED);
    gl_serves_heap_faults = true;
}

GL_NEXT(ioctl);

GL_EXPORT int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    gl_before_ioctl((unsigned)request, (uintptr_t)argument);
    return gl_next(ioctl)(fd, request, argument);
}
