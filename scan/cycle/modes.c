#include "scan/cycle/modes.h"

#include "scan/park/lanes.h"

/* Moves the spans that hold only condemned blocks to the store, and recalls those in use. */
static void evict(struct gl_cycle *cycle)
{
    struct gl_parking *parking = &cycle->parking;
    gl_lanes_learn_code(&cycle->roots.mappings, cycle->roots.own_data);
    gl_lanes_review(cycle->heap);
    parking->other_mappings = cycle->roots.mappings.count;
    if (gl_parking_has_work(parking))
        gl_cycle_move_pages(cycle, gl_parking_settle);
    gl_parking_end(parking);
    cycle->record.reclaimed_bytes += parking->evicted_bytes;
    cycle->record.reclaimed_blocks += parking->evicted_blocks;
    cycle->record.evicted_bytes = cycle->heap->parked_bytes;
    cycle->record.parked_bytes = cycle->record.evicted_bytes + parking->resident_bytes;
}

/* No barrier watches evicted pages. An audit leaves live blocks on them, and has to be exact. */
static void grey_evicted(struct gl_cycle *cycle)
{
    for (struct gl_range rest = GL_EVERYWHERE, run;
         run = gl_chunks_first_run(&cycle->heap->chunks, GL_CHUNKS_EVICTED, rest, true),
                         run.start < run.end;
         rest.start = run.end)
        gl_marker_dirty(cycle->marking.leader, run);
}

const struct gl_mode_policy *gl_mode_policy(enum gl_mode mode)
{
    static const struct gl_mode_policy policies[] = {
        /* A leak keeps its address and its bytes, and gives back its memory. */
        [GL_MODE_PARK] = {.fate = GL_FATE_PARKED, .after_sweep = evict},
        /* A leak is freed. */
        [GL_MODE_COLLECT] = {.fate = GL_FATE_RECLAIMED},
        /* A leak is only counted. */
        [GL_MODE_REPORT] = {.fate = GL_FATE_KEPT},
        /* A leak is watched, to learn whether freeing it would have done harm. Evicting its page
         * shows reads too. */
        [GL_MODE_AUDIT] = {.fate = GL_FATE_KEPT,
                           .audits = true,
                           .in_mark_termination = grey_evicted,
                           .after_sweep = evict},
    };
    return &policies[mode];
}
