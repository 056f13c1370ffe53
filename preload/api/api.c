/* api.c - the functions that a program may call: those of gleaner.h, and LeakSanitizer's. */
#define GLEANER_LIBRARY
#include "preload/api/gleaner.h"

#include "preload/process/start.h"
#include "preload/reporting/replies.h"
#include "preload/stacks/ignored.h"
#include "preload/stacks/sampler.h"
#include "scan/held/held.h"
#include "scan/os/log.h"
#include "scan/runtime/requests.h"
#include "scan/threads/safepoint.h"

GL_EXPORT void lsan_ignore_object(const void *address) __asm__("__lsan_ignore_object");
GL_EXPORT void lsan_disable(void) __asm__("__lsan_disable");
GL_EXPORT void lsan_enable(void) __asm__("__lsan_enable");
GL_EXPORT int lsan_check(void) __asm__("__lsan_do_recoverable_leak_check");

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

void lsan_ignore_object(const void *address)
{
    if (gl_defer_stops())
        gl_ignored_add((uintptr_t)address);
    gl_allow_stops();
}

void lsan_disable(void)
{
    gl_sampler_ignore(+1);
}

void lsan_enable(void)
{
    gl_sampler_ignore(-1);
}

/* A check that fails must not pass for one that found nothing. */
int lsan_check(void)
{
    gl_ensure_started();
    gl_held_search_messages(true); /* for the next check, if this one was found by dlsym */
    struct gl_amount leaked;
    const char *problem = gl_count_leaks(&leaked);
    if (problem)
        gl_log("the leak check failed: %s", problem);
    else if (leaked.blocks)
        gl_log("%lu bytes leaked in %lu blocks; 'gleaner leaks' shows where", leaked.bytes,
               leaked.blocks);
    return problem || leaked.blocks;
}
