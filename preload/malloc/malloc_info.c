/* malloc_info.c - glibc's calls for tuning and looking at the allocator. */
#include "preload/process/start.h"
#include "scan/threads/safepoint.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
#endif

GL_EXPORT int malloc_trim(size_t pad)
{
    (void)pad;
    gl_ensure_started();
    gl_defer_stops();
    gl_cache_flush(&gl_heap, gl_local_cache);
    gl_allow_stops();
    struct gl_trim trim = {.every_span = true};
    for (bool more = true; more;) {
        gl_defer_stops();
        more = gl_heap_trim_step(&gl_heap, &trim);
        gl_allow_stops();
    }
    return trim.released_bytes > 0;
}

/* None of glibc's parameters means anything here, and programs expect them to be accepted. */
GL_EXPORT int mallopt(int parameter, int value)
{
    (void)parameter;
    (void)value;
    return 1;
}

GL_EXPORT struct mallinfo2 mallinfo2(void)
{
    size_t used = gl_heap_used_bytes(&gl_heap);
    size_t mapped = gl_max(gl_heap_footprint(&gl_heap), used);
    return (struct mallinfo2){.arena = mapped, .uordblks = used, .fordblks = mapped - used};
}

GL_EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 info = mallinfo2();
    return (struct mallinfo){.arena = (int)gl_min(info.arena, INT_MAX),
                             .uordblks = (int)gl_min(info.uordblks, INT_MAX),
                             .fordblks = (int)gl_min(info.fordblks, INT_MAX)};
}

GL_EXPORT void malloc_stats(void)
{
    struct mallinfo2 info = mallinfo2();
    (void)fprintf(stderr,
                  "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
                  info.arena, info.uordblks);
}

GL_EXPORT int malloc_info(int options, FILE *stream)
{
    if (options)
        return EINVAL;
    struct mallinfo2 info = mallinfo2();
    (void)fprintf(stream,
                  "<malloc version=\"1\">\n<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
                  "<system type=\"current\" size=\"%zu\"/>\n</malloc>\n",
                  info.fordblks, info.arena);
    return 0;
}
