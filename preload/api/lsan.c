/* lsan.c - the functions of LeakSanitizer's that a program may call. Those that it may define are
 * read in preload/reporting/lsan_settings.c. */
#include "preload/process/start.h"
#include "preload/reporting/lsan_settings.h"
#include "preload/reporting/output_files.h"
#include "preload/reporting/replies.h"
#include "preload/stacks/ignored.h"
#include "preload/stacks/sampler.h"
#include "scan/held/held.h"
#include "scan/os/log.h"
#include "scan/threads/safepoint.h"

GL_EXPORT void lsan_ignore_object(const void *address) __asm__("__lsan_ignore_object");
GL_EXPORT void lsan_disable(void) __asm__("__lsan_disable");
GL_EXPORT void lsan_enable(void) __asm__("__lsan_enable");
GL_EXPORT void lsan_add_root(const void *start, size_t size) __asm__("__lsan_register_root_region");
GL_EXPORT void lsan_remove_root(const void *start,
                                size_t size) __asm__("__lsan_unregister_root_region");
GL_EXPORT int lsan_check(void) __asm__("__lsan_do_recoverable_leak_check");
GL_EXPORT void lsan_final_check(void) __asm__("__lsan_do_leak_check");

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

/* Every mapping is a root already, which leaves only a region inside a block. */
void lsan_add_root(const void *start, size_t size)
{
    if (size > 0)
        lsan_ignore_object(start);
}

void lsan_remove_root(const void *start, size_t size)
{
    if (gl_defer_stops() && size > 0)
        gl_ignored_cancel((uintptr_t)start);
    gl_allow_stops();
}

/* A check that fails must not pass for one that found nothing. */
int lsan_check(void)
{
    gl_ensure_started();
    if (!gl_lsan_begin_check(false))
        return 0;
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

/* Takes the place of the check at exit. The program goes on, since only the tool can tell whether
 * the leaks are suppressed. */
void lsan_final_check(void)
{
    static _Atomic bool done;
    gl_ensure_started();
    if (gl_options.dump[0])
        gl_write_dump(false, 0);
    else if (!atomic_exchange(&done, true))
        lsan_check();
}
