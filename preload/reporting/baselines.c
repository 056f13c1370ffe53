#include "preload/reporting/baselines.h"

#include <string.h>

enum { MOST_VIEWERS = 16 };

static struct place {
    uint64_t viewer;
    struct gl_baseline baseline;
} places[GL_BASELINE_KINDS][MOST_VIEWERS];

static bool any_kept;

/* The viewer's place, or else the one that was used last or first. */
static struct place *place_of(uint64_t viewer, enum gl_baseline_kind kind, bool or_latest)
{
    struct place *other = places[kind];
    for (struct place *place = places[kind]; place < places[kind] + MOST_VIEWERS; place++) {
        if (place->viewer == viewer && place->baseline.time_ns)
            return place;
        if ((place->baseline.time_ns > other->baseline.time_ns) == or_latest)
            other = place;
    }
    return other;
}

const struct gl_baseline *gl_baseline_for(uint64_t viewer, enum gl_baseline_kind kind)
{
    return &place_of(viewer, kind, true)->baseline;
}

void gl_baseline_keep(uint64_t viewer, enum gl_baseline_kind kind, struct gl_outcome *outcome)
{
    struct place *place = place_of(viewer, kind, false);
    any_kept = true;
    place->viewer = viewer;
    gl_baseline_replace(&place->baseline, outcome);
}

/* The parent's collector may have been halfway through a change, so the tables are not freed. */
void gl_baselines_after_fork(void)
{
    if (any_kept)
        memset(places, 0, sizeof places);
}
