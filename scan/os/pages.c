#include "scan/os/pages.h"

#include "scan/os/permits.h"
#include "scan/os/proc.h"
#include "scan/os/safe_read.h"
#include "scan/os/service.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

/* PAGEMAP_SCAN of Linux 6.7, which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};

struct scan_run {
    uint64_t start, end, categories;
};

#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_request)
enum { PROTECT_MATCHES = 1, REQUIRE_REGISTRATION = 2 };
enum { WRITTEN = 2, FILE_BACKED = 4, PRESENT = 8, SWAPPED = 16, ZERO_PAGE = 32 };
enum { BATCH = 256 };

static __thread const struct gl_pages_referral *own_referral;

void gl_pages_refer(const struct gl_pages_referral *referral)
{
    own_referral = referral;
}

static const struct gl_pages_referral *callers_referral(void)
{
    return gl_on_service_thread() ? NULL : own_referral;
}

/* Joins neighbouring pages into runs. */
struct runs {
    struct gl_range within, open;
    gl_range_visitor *visit;
    void *context;
};

static void flush(struct runs *runs)
{
    struct gl_range run = gl_range_clip(runs->open, runs->within);
    if (run.start < run.end)
        runs->visit(runs->context, run);
    runs->open.start = runs->open.end;
}

static void add(struct runs *runs, uintptr_t start, uintptr_t end)
{
    if (start != runs->open.end) {
        flush(runs);
        runs->open.start = start;
    }
    runs->open.end = end;
}

static struct scan_request touched_pages(uint64_t wanted, uint64_t unwanted)
{
    return (struct scan_request){.inverted = unwanted,
                                 .all_of = wanted | unwanted,
                                 .any_of = PRESENT | SWAPPED,
                                 .reported = ZERO_PAGE};
}

/* These three advance rest->start as far as they get. */
static long by_scan(struct gl_range *rest, struct scan_request request, struct runs *runs)
{
    struct scan_run found[BATCH] = {0};
    request.size = sizeof request;
    request.runs = (uintptr_t)found;
    request.run_count = BATCH;
    request.end = rest->end;
    while (rest->start < rest->end) {
        request.start = rest->start;
        long count = gl_sys(SYS_ioctl, gl_proc_fd(GL_PROC_PAGEMAP), SCAN_PAGEMAP, &request);
        if (count < 0)
            return count;
        for (long i = 0; i < count; i++)
            add(runs, found[i].start, found[i].end);
        rest->start = request.walk_end;
    }
    return 0;
}

static void by_pagemap(struct gl_range *rest, enum gl_pages which, struct runs *runs)
{
    enum { FILE_BIT = 61, SWAPPED_BIT = 62 }; /* and the one above it, for present */
    uint64_t entries[BATCH] = {0};
    while (rest->start < rest->end) {
        size_t wanted = gl_min((rest->end - rest->start) / GL_PAGE, BATCH);
        long bytes = gl_sys(SYS_pread64, gl_proc_fd(GL_PROC_PAGEMAP), entries, wanted * 8,
                            rest->start / GL_PAGE * 8);
        if (bytes < 8)
            return;
        for (long i = 0; i < bytes / 8; i++, rest->start += GL_PAGE)
            if (entries[i] >> SWAPPED_BIT &&
                !(which == GL_PAGES_COPIED && entries[i] >> FILE_BIT & 1))
                add(runs, rest->start, rest->start + GL_PAGE);
    }
}

static void by_mincore(struct gl_range *rest, struct runs *runs)
{
    unsigned char in_core[GL_PAGE] = {0};
    while (rest->start < rest->end) {
        size_t bytes = gl_min(rest->end - rest->start, sizeof in_core * GL_PAGE);
        bool known = gl_sys(SYS_mincore, rest->start, bytes, in_core) == 0;
        for (size_t i = 0; i < bytes / GL_PAGE; i++, rest->start += GL_PAGE)
            if (!known || in_core[i] & 1)
                add(runs, rest->start, rest->start + GL_PAGE);
    }
}

bool gl_reading_would_allocate(size_t shared_bytes)
{
    struct sysinfo system = {0};
    return !gl_permits_call(SYS_mincore) && gl_sys(SYS_sysinfo, &system) == 0 &&
           (system.sharedram + system.totalswap - system.freeswap) * system.mem_unit < shared_bytes;
}

bool gl_system_has_swap(void)
{
    struct sysinfo system = {0};
    return gl_sys(SYS_sysinfo, &system) < 0 || system.totalswap;
}

void gl_pages_each(struct gl_range range, enum gl_pages which, gl_range_visitor *visit,
                   void *context)
{
    const struct gl_pages_referral *referral = callers_referral();
    if (referral) {
        referral->unlisted(referral->context, range);
        return;
    }
    struct runs runs = {.within = range, .visit = visit, .context = context};
    struct gl_range rest = gl_range_pages(range);
    uint64_t unwanted = ZERO_PAGE | (which == GL_PAGES_COPIED ? FILE_BACKED : 0);
    if (which != GL_PAGES_CACHED && by_scan(&rest, touched_pages(0, unwanted), &runs) < 0)
        by_pagemap(&rest, which, &runs);
    /* To mincore, a page in swap looks like one that was never touched. */
    if (rest.start < rest.end && (which == GL_PAGES_CACHED || !gl_system_has_swap()))
        by_mincore(&rest, &runs);
    if (rest.start < rest.end)
        add(&runs, rest.start, rest.end);
    flush(&runs);
}

static void note_any(void *any, struct gl_range run)
{
    (void)run;
    *(bool *)any = true;
}

bool gl_pages_any(struct gl_range range, enum gl_pages which)
{
    bool any = false;
    gl_pages_each(range, which, note_any, &any);
    return any;
}

void gl_pages_each_known_present(struct gl_range pages, gl_range_visitor *visit, void *context)
{
    struct runs runs = {.within = pages, .visit = visit, .context = context};
    if (by_scan(&pages, touched_pages(0, 0), &runs) < 0)
        by_pagemap(&pages, GL_PAGES_MAPPED, &runs);
    flush(&runs);
}

/* Has the kernel add zero to the word. */
bool gl_page_is_writable(uintptr_t address)
{
    uint32_t unused = 0;
    return gl_sys(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, gl_align_down(address, 4),
                  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

/* MS_INVALIDATE fails on locked pages, and otherwise does nothing. */
bool gl_pages_are_locked(struct gl_range pages)
{
    long result = gl_sys(SYS_msync, pages.start, pages.end - pages.start, MS_INVALIDATE);
    return result < 0 && result != -ENOMEM;
}

bool gl_pages_are_unmapped(struct gl_range pages)
{
    return gl_sys(SYS_madvise, pages.start, pages.end - pages.start, MADV_NORMAL) == -ENOMEM;
}

long gl_pages_each_written(struct gl_range pages, bool protect, gl_range_visitor *visit,
                           void *context)
{
    struct runs runs = {.within = pages, .visit = visit, .context = context};
    struct scan_request request = touched_pages(WRITTEN, ZERO_PAGE);
    request.flags = REQUIRE_REGISTRATION | (protect ? PROTECT_MATCHES : 0);
    long result = by_scan(&pages, request, &runs);
    flush(&runs);
    return result;
}

/* The kernel has a loop of its own for just this question, which takes absent pages for written. */
static long skip_protected(struct gl_range *rest)
{
    struct scan_run found = {.start = rest->end};
    struct scan_request request = {.size = sizeof request,
                                   .flags = REQUIRE_REGISTRATION,
                                   .start = rest->start,
                                   .end = rest->end,
                                   .runs = (uintptr_t)&found,
                                   .run_count = 1,
                                   .max_pages = 1,
                                   .all_of = WRITTEN,
                                   .reported = WRITTEN};
    long count = gl_sys(SYS_ioctl, gl_proc_fd(GL_PROC_PAGEMAP), SCAN_PAGEMAP, &request);
    if (count >= 0)
        rest->start = count ? found.start : request.walk_end;
    return count < 0 ? count : 0;
}

long gl_pages_each_written_quickly(struct gl_range pages, bool protect, gl_range_visitor *visit,
                                   void *context)
{
    const size_t narrowest = 512 * GL_KIB;
    long result = 0;
    for (size_t window = narrowest; result == 0 && pages.start < pages.end;) {
        uintptr_t previous_end = pages.start;
        result = skip_protected(&pages);
        window = pages.start == previous_end ? 2 * window : narrowest;
        struct gl_range part = {pages.start, gl_min(pages.start + window, pages.end)};
        if (result == 0)
            result = gl_pages_each_written(part, protect, visit, context);
        pages.start = part.end;
    }
    return result;
}

uintptr_t gl_pages_end_of_file(struct gl_range range)
{
    struct gl_range unsure = gl_range_pages(range);
    /* The last page first, since most files fill their mappings. */
    for (uintptr_t page = unsure.end - GL_PAGE; unsure.start < unsure.end;
         page = gl_align_down(unsure.start / 2 + unsure.end / 2, GL_PAGE)) {
        if (!gl_is_readable(page, 1))
            unsure.end = page;
        else
            unsure.start = page + GL_PAGE;
    }
    return gl_max(range.start, gl_min(unsure.end, range.end));
}

enum gl_page_read gl_page_read_forcibly(struct gl_range part, void *copy)
{
    const struct gl_pages_referral *referral = callers_referral();
    if (referral) {
        referral->unread(referral->context, part);
        return GL_PAGE_EMPTY;
    }
    long size = (long)(part.end - part.start);
    int memory = gl_proc_fd(GL_PROC_MEM);
    if (gl_sys(SYS_pread64, memory, copy, size, part.start) == size)
        return GL_PAGE_READ;
    unsigned char in_core = 0;
    long result = gl_sys(SYS_mincore, gl_align_down(part.start, GL_PAGE), GL_PAGE, &in_core);
    if (result == -ENOMEM ||
        (result == 0 && !(in_core & 1) && (memory >= 0 || !gl_system_has_swap())))
        return GL_PAGE_EMPTY;
    /* It may have been mapped anew since the first attempt. */
    return gl_sys(SYS_pread64, memory, copy, size, part.start) == size ? GL_PAGE_READ
                                                                       : GL_PAGE_UNREADABLE;
}
