#include "preload/libc/discarding.h"

#include "scan/heap/parked.h"
#include "scan/os/pages.h"
#include "scan/os/safe_read.h"
#include "scan/threads/safepoint.h"

#include <sys/mman.h>

enum { DONTNEED_LOCKED = 24 };

static struct gl_range advised_pages(const struct gl_effect *effect)
{
    return gl_range_pages(gl_range_at((uintptr_t)effect->args[0], (size_t)effect->args[1]));
}

void gl_before_advice(struct gl_effect *effect)
{
    int advice = (int)effect->args[2];
    struct gl_range pages = advised_pages(effect);
    if ((advice != MADV_DONTNEED && advice != DONTNEED_LOCKED && advice != MADV_FREE) ||
        !gl_mode_parks(gl_options.mode) ||
        !gl_range_overlaps(pages, gl_chunks_range(&gl_heap.chunks)))
        return;
    /* Now no verdict comes between this and the call, and no page moves. */
    effect->begun = GL_EFFECT_DISCARD;
    if (gl_defer_stops())
        gl_parked_advise(&gl_heap, pages);
    if (advice == MADV_FREE && gl_chunks_any(&gl_heap.chunks, GL_CHUNKS_EVICTED, pages))
        effect->args[2] = MADV_DONTNEED;
}

static void zero_page(uintptr_t page)
{
    bool locked_out = !gl_page_is_writable(page), readable = locked_out && gl_is_readable(page, 1);
    if (locked_out && gl_sys(SYS_mprotect, page, GL_PAGE, PROT_READ | PROT_WRITE) < 0)
        return;
    memset((void *)page, 0, GL_PAGE);
    if (locked_out)
        gl_sys(SYS_mprotect, page, GL_PAGE, readable ? PROT_READ : PROT_NONE);
}

void gl_after_discarding(const struct gl_effect *effect, long result)
{
    GL_CHECK("park.exact", gl_stops_are_deferred());
    for (struct gl_range rest = advised_pages(effect), run;
         result >= 0 && (run = gl_chunks_first_run(&gl_heap.chunks, GL_CHUNKS_EVICTED, rest, true),
                        run.start < run.end);
         rest.start = run.end)
        for (uintptr_t page = run.start; page < run.end; page += GL_PAGE)
            zero_page(page);
    gl_allow_stops();
}
