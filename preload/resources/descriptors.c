#include "preload/resources/descriptors.h"

#include "preload/stacks/sampler.h"
#include "scan/os/own.h"
#include "scan/os/proxy.h"
#include "scan/threads/safepoint.h"

#include <fcntl.h>

enum { MOST_DESCRIPTORS = 1 << 20 }; /* the kernel's default ceiling */

static _Atomic uint32_t *stacks; /* by descriptor; NULL unless stacks are recorded */
static _Atomic int limit;        /* no entry from here on was ever set */

void gl_descriptors_start(void)
{
    stacks = gl_own_alloc(MOST_DESCRIPTORS * sizeof *stacks);
}

int gl_descriptor_opened(int fd)
{
    if (!stacks || fd < 0 || fd >= MOST_DESCRIPTORS || !gl_tracking_begin())
        return fd;
    gl_store_relaxed(&stacks[fd], gl_sampler_stack_here());
    for (int seen = limit; seen <= fd && !atomic_compare_exchange_weak(&limit, &seen, fd + 1);)
        continue;
    gl_allow_stops();
    return fd;
}

void gl_descriptor_closing(int fd)
{
    if (fd < 0 || fd >= gl_load_relaxed(&limit) || gl_load_relaxed(&stacks[fd]) == GL_NO_STACK ||
        !gl_tracking_begin())
        return;
    gl_store_relaxed(&stacks[fd], GL_NO_STACK);
    gl_allow_stops();
}

/* Not every way to close a descriptor is seen. */
static void count_open(void *sums)
{
    for (int fd = 0; fd < limit; fd++) {
        uint32_t stack = gl_load_relaxed(&stacks[fd]);
        if (stack != GL_NO_STACK && gl_sys(SYS_fcntl, fd, F_GETFD) >= 0)
            gl_resource_count(sums, GL_RESOURCE_DESCRIPTOR, stack, (struct gl_range){0});
    }
}

void gl_descriptors_write(struct gl_writer *writer)
{
    struct gl_table sums = GL_RESOURCE_SUMS;
    if (limit > 0 && gl_with_program_descriptors(count_open, &sums))
        gl_resource_sums_write(&sums, writer);
}
