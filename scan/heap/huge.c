#include "scan/heap/huge.h"

#include <sys/mman.h>

#define SLOW_NS GL_MS /* ten times what zeroing takes */
#define NAP_NS (50 * GL_US)
enum { MOST_NAPS = 400, FIRST_REST = 16, REST_FACTOR = 8, LONGEST_REST = 1024 };

bool gl_huge_is_welcome(struct gl_huge *huge)
{
    unsigned rest = gl_load_relaxed(&huge->rest);
    if (rest)
        gl_store_relaxed(&huge->rest, rest - 1);
    return !rest && !huge->stop_is_near && !huge->forbidden;
}

void gl_huge_learn(struct gl_huge *huge, uint64_t placing_ns)
{
    if (placing_ns < SLOW_NS)
        return;
    size_t rest = gl_max((size_t)gl_load_relaxed(&huge->last_rest) * REST_FACTOR, FIRST_REST);
    huge->rest = huge->last_rest = (unsigned)gl_min(rest, LONGEST_REST);
}

void gl_huge_expect_stop(struct gl_huge *huge)
{
    huge->stop_is_near = true;
    for (int naps = 0; huge->placing && naps < MOST_NAPS; naps++)
        gl_sleep_ns(NAP_NS);
}

void gl_huge_stop_is_over(struct gl_huge *huge)
{
    huge->stop_is_near = false;
}

void gl_huge_forbid(struct gl_huge *huge)
{
    huge->forbidden = true;
}

/* The advice is withdrawn again so that the mapping stays one piece. */
void gl_huge_place(struct gl_huge *huge, uintptr_t start)
{
    huge->placing++;
    if (!huge->stop_is_near && gl_sys(SYS_madvise, start, GL_HUGE_PAGE, MADV_HUGEPAGE) == 0) {
        uint64_t start_ns = gl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        gl_sys(SYS_madvise, start, GL_PAGE, MADV_POPULATE_WRITE);
        gl_huge_learn(huge, gl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        gl_sys(SYS_madvise, start, GL_HUGE_PAGE, MADV_NOHUGEPAGE);
    }
    huge->placing--;
}
