/* pacer.h - when to start a cycle, and how fast the heap may grow during one. Only arithmetic. */
#ifndef GL_PACER_H
#define GL_PACER_H

#include "scan/options/options.h"
#include "scan/os/sys.h"

struct gl_pacer {
    uint64_t growth_percent; /* or GL_OFF */
    size_t min_heap;
    size_t limit; /* on the heap alone, or GL_OFF */

    size_t trigger, goal; /* GL_OFF if growth never starts a cycle */
    bool limited;         /* the limit set the goal */
    bool over_limit;      /* live data alone passes it */
    bool wants_major;

    size_t kept, live;     /* as of the last cycle; `live` leaves out floating garbage */
    size_t other_cost;     /* what that cycle did besides marking those, as bytes to scan */
    size_t parked;         /* earns no headroom, but is as much in the limit's way as live data */
    size_t leak_allowance; /* added to min_heap, for what the store holds */
    size_t major_kept;
    unsigned barren_cycles; /* in a row, which found next to nothing */
    size_t longest_stretch; /* how far those may raise the goal */
    size_t runway; /* what the program would allocate during a cycle if it never had to wait */

    size_t before_fall;      /* the live size then, until cycles have weighed the fall; or 0 */
    uint64_t repaid_ns;      /* when the cycles that were in vain will have been made up for */
    uint64_t rigid_until_ns; /* until then, the trigger does not follow a falling heap */
};

/* How the trigger follows a heap that falls below `floor`: in a line between these two values. */
struct gl_slope {
    size_t floor; /* 0 if it does not */
    size_t trigger_at_floor, trigger_at_zero;
};

struct gl_pacer_feedback {
    bool minor;
    size_t kept_bytes;     /* allocated at the verdict, and still after the sweep */
    size_t floating_bytes; /* of those, the part that may have died during marking */
    size_t parked_bytes;   /* and the part that is condemned, but could not be evicted */
    size_t root_bytes, mappings, threads;
    size_t rescanned_bytes; /* by pre-cleaning */
    bool barren;            /* see gl_pacer_is_barren */
    bool forced;            /* something other than the heap's size started it */
    size_t grown_bytes;     /* during marking */
    size_t store_bytes;
    uint64_t marking_ns, stalled_ns;
};

void gl_pacer_init(struct gl_pacer *pacer, const struct gl_options *options, size_t limit);
void gl_pacer_learn(struct gl_pacer *pacer, const struct gl_pacer_feedback *feedback);
void gl_pacer_set_limit(struct gl_pacer *pacer, size_t limit);

/* Barren cycles raise the goal to a small part of this at most, and not at all until it is set. */
void gl_pacer_set_memory(struct gl_pacer *pacer, size_t bytes);

/* Whether a cycle found too little to be worth its cost. */
bool gl_pacer_is_barren(size_t unreachable_bytes, size_t live_bytes);

/* For a heap that has `used_bytes` now. */
struct gl_slope gl_pacer_slope(const struct gl_pacer *pacer, size_t used_bytes, uint64_t now_ns);

/* The program has freed all but `used_bytes`, so no more than that can be alive. */
void gl_pacer_shrink(struct gl_pacer *pacer, size_t used_bytes);

/* Last after a cycle that the heap's size started, abandoned or not: was shrinking worth it? */
void gl_pacer_weigh(struct gl_pacer *pacer, size_t start_bytes, size_t reclaimed_bytes,
                    uint64_t cpu_ns, uint64_t end_ns);

/* After an abandoned cycle: the heap has to grow before the next attempt. */
void gl_pacer_back_off(struct gl_pacer *pacer, size_t used_bytes);

/* The size beyond which allocating threads wait, in a cycle that began at `start_bytes` and has
 * marked `marked_bytes` in its first pass; `passed` once that is over. */
size_t gl_pacer_allowance(const struct gl_pacer *pacer, size_t start_bytes, size_t marked_bytes,
                          bool passed);

#endif
