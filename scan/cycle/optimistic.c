/* optimistic.c - marking while the program runs, with nothing to tell what it wrote:
 * barrier=optimistic. That can miss a live block, so it serves only where the block is just parked.
 */
#include "scan/cycle/forecast.h"
#include "scan/cycle/greying.h"
#include "scan/cycle/steps.h"

enum {
    MOST_RESCANS = 4, /* of everything */
    MOST_LOOKS = 16,  /* at blocks that are about to be condemned */
};

#define SUSPICIOUS_LOSS (256 * GL_KIB)

static struct gl_forecast forecast(struct gl_cycle *cycle)
{
    return gl_sweep_forecast(cycle->heap, gl_marker_word, cycle->marking.leader);
}

/* Links that change faster than the marker follows them can fool every round, as those of a list
 * that keeps being reversed. Much that was live then seems to die at once, and goes on changing. */
const char *gl_cycle_watch_the_doomed(struct gl_cycle *cycle, struct gl_forecast doomed)
{
    const char *failure = NULL;
    for (int looks = 0;
         !failure && doomed.once_reached_bytes >= SUSPICIOUS_LOSS && looks < MOST_LOOKS; looks++) {
        gl_sleep_ns(GL_MS);
        doomed = forecast(cycle);
        failure = gl_cycle_drain(cycle);
    }
    return failure;
}

/* A round misses a block only if its pointer moves past the marker just then, while a leak is
 * missed by every round. So rounds go on until one saves nothing. The pause is still needed: for
 * what only the threads hold, and for parked.grace. */
const char *gl_mark_optimistically(struct gl_cycle *cycle)
{
    uint64_t scan_ns;
    const char *failure = gl_cycle_start_pause(cycle);
    if (!failure)
        failure = gl_cycle_mark_round(cycle, &scan_ns);
    cycle->first_pass_done = true;
    struct gl_forecast doomed = {.blocks = SIZE_MAX};
    for (int rescans = 0; !failure && rescans < MOST_RESCANS; rescans++) {
        size_t previous = doomed.blocks;
        doomed = forecast(cycle);
        if (!doomed.blocks || doomed.blocks >= previous)
            break;
        failure = gl_cycle_mark_round(cycle, &scan_ns);
    }
    bool done = false;
    for (int attempts = 1; !failure && !done; attempts++) {
        failure =
            gl_cycle_mark_termination(cycle, attempts >= GL_MOST_TERMINATION_ATTEMPTS / 2, &done);
        if (!failure)
            failure = gl_cycle_drain(cycle);
    }
    return failure ? failure : gl_cycle_watch_the_doomed(cycle, doomed);
}
