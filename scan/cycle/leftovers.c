/* leftovers.c - marking, after a verdict that need not be exact, what its pause has left out.
 *
 * The program runs again, so a pointer is missed if it moves past the marker just then. */
#include "scan/cycle/forecast.h"
#include "scan/cycle/greying.h"
#include "scan/cycle/steps.h"

enum { MOST_RESCANS = 4 };

static const char *rescan(struct gl_cycle *cycle, bool brief)
{
    const char *failure = gl_cycle_grey_after_verdict(cycle, brief);
    return failure ? failure : gl_cycle_drain(cycle);
}

/* A program that writes faster than the marker follows gets the rounds of optimistic.c. */
static const char *rescan_until_stable(struct gl_cycle *cycle)
{
    const char *failure = NULL;
    struct gl_forecast doomed = {.blocks = SIZE_MAX};
    for (int rescans = 0; !failure && rescans < MOST_RESCANS; rescans++) {
        size_t previous = doomed.blocks;
        doomed = gl_sweep_forecast(cycle->heap, gl_marker_word, cycle->marking.leader);
        if (!doomed.blocks || doomed.blocks >= previous)
            break;
        failure = rescan(cycle, true);
    }
    if (!failure)
        failure = gl_cycle_drain(cycle);
    return failure ? failure : gl_cycle_watch_the_doomed(cycle, doomed);
}

static const char *mark_shared_mappings(struct gl_cycle *cycle)
{
    const char *failure =
        gl_cycle_grey_roots(cycle, (struct gl_root_pass){.share = GL_ROOTS_UNINHERITED});
    return failure ? failure : gl_cycle_drain(cycle);
}

const char *gl_cycle_mark_leftovers(struct gl_cycle *cycle)
{
    if (!cycle->hurried_mappings && !cycle->cut_short)
        return mark_shared_mappings(cycle);
    const char *failure = rescan(cycle, false);
    return failure ? failure : rescan_until_stable(cycle);
}
