/* api.c - the functions of gleaner.h. */
#define GLEANER_LIBRARY
#include "preload/api/gleaner.h"

#include "preload/process/start.h"
#include "scan/runtime/requests.h"

GL_EXPORT int gleaner_collect(void)
{
    gl_ensure_started();
    return gl_collect_now() ? GLEANER_FAILED : GLEANER_OK;
}

GL_EXPORT int gleaner_stats(struct gleaner_figures *figures, size_t size)
{
    gl_ensure_started();
    struct gl_totals totals = gl_stats_totals();
    struct gleaner_figures all = {
        .cycles = totals.cycles,
        .abandoned_cycles = totals.abandoned_cycles,
        .heap_bytes = gl_heap_used_bytes(&gl_heap),
        .live_bytes = totals.live_bytes,
        .reclaimed_bytes = totals.reclaimed_bytes,
        .reclaimed_blocks = totals.reclaimed_blocks,
        .pauses = totals.pauses,
        .pause_total_ns = totals.pause_total_ns,
        .pause_max_ns = totals.pause_max_ns,
    };
    memcpy(figures, &all, gl_min(size, sizeof all));
    return GLEANER_OK;
}
