/* uffd.c - the barrier in which the kernel takes the faults and remembers the written pages. */
#include "scan/barrier/uffd.h"

#include "scan/barrier/barrier.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

enum { USER_MODE_ONLY = 1, PROTECTS_UNPOPULATED = 1 << 13, PROTECTS_ASYNCHRONOUSLY = 1 << 15 };

#ifndef UFFDIO_WRITEPROTECT /* before Linux 5.7 */
struct uffdio_writeprotect {
    struct uffdio_range range;
    uint64_t mode;
};
#define UFFDIO_WRITEPROTECT _IOWR(UFFDIO, 0x06, struct uffdio_writeprotect)
#endif

/* The most that is changed in one call, during which the program cannot map anything. */
#define PIECE (16 * GL_MIB)

static struct {
    struct gl_heap *heap;
    int heap_fd;
    int roots_fd; /* for one cycle, since registered mappings do not merge with new ones */
    uintptr_t registered_end;
    bool scans_quickly;
} barrier = {.heap_fd = -1, .roots_fd = -1};

int gl_uffd_open(void)
{
    int fd = (int)gl_sys(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
    struct uffdio_api api = {.api = UFFD_API,
                             .features = PROTECTS_UNPOPULATED | PROTECTS_ASYNCHRONOUSLY};
    long result = fd < 0 ? fd : gl_sys(SYS_ioctl, fd, UFFDIO_API, &api);
    if (result < 0)
        gl_close(&fd);
    return result < 0 ? (int)result : fd;
}

static bool unprotect(int fd, struct gl_range pages)
{
    struct uffdio_writeprotect request = {.range = {pages.start, pages.end - pages.start}};
    return gl_sys(SYS_ioctl, fd, UFFDIO_WRITEPROTECT, &request) == 0;
}

bool gl_uffd_register(int fd, struct gl_range pages)
{
    struct uffdio_register request = {.range = {pages.start, pages.end - pages.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    if (gl_sys(SYS_ioctl, fd, UFFDIO_REGISTER, &request) < 0)
        return false;
    /* Pages that mremap brought here may still look protected. */
    if (unprotect(fd, pages))
        return true;
    gl_sys(SYS_ioctl, fd, UFFDIO_UNREGISTER, &request.range);
    return false;
}

struct harvest {
    gl_range_visitor *visit;
    void *context;
};

static void report(void *context, struct gl_range dirty)
{
    const struct harvest *harvest = context;
    gl_barrier_report(harvest->context, harvest->visit, dirty);
}

static long each_written(struct gl_range pages, bool rearm, gl_range_visitor *visit, void *context)
{
    return barrier.scans_quickly ? gl_pages_each_written_quickly(pages, rearm, visit, context)
                                 : gl_pages_each_written(pages, rearm, visit, context);
}

/* The next stretch of huge pages that hold spans. Free ones stay whole and take no faults. */
static struct gl_range next_in_use(struct gl_range rest)
{
    const struct gl_chunks *chunks = &barrier.heap->chunks;
    while (rest.start < rest.end && !gl_chunks_entry(chunks, rest.start))
        rest.start += GL_CHUNK;
    struct gl_range run = {rest.start, rest.start};
    for (uintptr_t at = run.start;
         at < rest.end && at < run.end + GL_HUGE_PAGE && at < run.start + PIECE; at += GL_CHUNK)
        if (gl_chunks_entry(chunks, at))
            at = (run.end = gl_min(gl_align_up(at + 1, GL_HUGE_PAGE), rest.end)) - GL_CHUNK;
    return run;
}

static void harvest_part(struct gl_range part, bool rearm, struct harvest *harvest)
{
    if (part.end > barrier.registered_end) {
        struct gl_range added = {gl_max(part.start, barrier.registered_end), part.end};
        if (gl_uffd_register(barrier.heap_fd, added))
            barrier.registered_end = added.end;
    }
    for (struct gl_range run; run = next_in_use(part), run.start < run.end; part.start = run.end) {
        if (each_written(run, rearm, report, harvest) == 0)
            continue;
        /* Something was mapped over a block, by the program or by a recall. */
        report(harvest, run);
        if (rearm)
            gl_uffd_register(barrier.heap_fd, run);
    }
}

static void harvest_heap(bool rearm, gl_range_visitor *visit, void *context)
{
    struct harvest harvest = {visit, context};
    struct gl_range rest = gl_chunks_range(&barrier.heap->chunks);
    for (struct gl_range part;
         part = gl_chunks_first_in_memory(&barrier.heap->chunks, rest), part.start < part.end;
         rest.start = part.end)
        harvest_part(part, rearm, &harvest);
}

static bool harvest_root(struct gl_range part, struct gl_range mapping, bool rearm,
                         gl_range_visitor *visit, void *context)
{
    /* In whole mappings only, or the program's mremap would find them split. */
    if (part.start != mapping.start || part.end != mapping.end ||
        part.end - part.start < GL_SMALLEST_TRACKED_ROOT)
        return false;
    /* A scan that fails halfway has protected pages without telling which. */
    return each_written(part, rearm, visit, context) == 0 ||
           (rearm && gl_uffd_register(barrier.roots_fd, part) &&
            gl_pages_each_written(part, true, visit, context) == 0);
}

static const char *begin(struct gl_heap *heap)
{
    barrier.heap = heap;
    if (gl_proc_fd(GL_PROC_PAGEMAP) < 0)
        return "the page map cannot be opened";
    if (barrier.heap_fd < 0) {
        barrier.heap_fd = gl_uffd_open();
        barrier.scans_quickly = gl_kernel_is_at_least(6, 10);
    }
    if (barrier.roots_fd < 0)
        barrier.roots_fd = gl_uffd_open();
    return barrier.heap_fd < 0 || barrier.roots_fd < 0 ? "userfaultfd was refused" : NULL;
}

static void end(bool keep_heap)
{
    gl_close(&barrier.roots_fd);
    if (keep_heap || barrier.heap_fd < 0)
        return;
    struct gl_range rest = {0, barrier.registered_end};
    for (struct gl_range part;
         part = gl_chunks_first_in_memory(&barrier.heap->chunks, rest), part.start < part.end;
         rest.start = part.end)
        for (uintptr_t at = part.start; at < part.end; at += PIECE)
            unprotect(barrier.heap_fd, (struct gl_range){at, gl_min(at + PIECE, part.end)});
}

static void leave(bool forked)
{
    if (!forked) {
        gl_close(&barrier.roots_fd);
        gl_close(&barrier.heap_fd);
    }
    barrier.roots_fd = barrier.heap_fd = -1;
    barrier.registered_end = 0;
}

static void nothing(void)
{
}

static bool never(void)
{
    return false;
}

const struct gl_barrier gl_uffd_barrier = {
    .kind = GL_BARRIER_UFFD,
    .begin = begin,
    .stopped = nothing,
    .lapsed = never,
    .harvest_heap = harvest_heap,
    .harvest_root = harvest_root,
    .alters_protection = never,
    .end = end,
    .leave = leave,
};
