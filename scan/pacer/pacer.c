#include "scan/pacer/pacer.h"

#define LEAST_HEADROOM (256 * GL_KIB)
#define FREE_TRIAL_NS (50 * GL_MS)
/* A cycle after a fall was in vain if it reclaims less than this part of what it keeps. Beyond the
 * free trial, such a cycle is paid for with a rest of so many times its CPU time. */
enum { WORTHWHILE_PART = 16, REST_FACTOR = 100 };

/* Under parking a cycle costs writes and pauses however little is alive. So cycles come more rarely
 * as a leak goes on: min_heap grows by a small part of what the store holds. */
#define MOST_FOR_STORE (32 * GL_MIB)
enum { STORE_PART = 192 };

/* A cycle spends about as long on each mapping and each thread as on scanning this much. */
#define MAPPING_COST (4 * GL_KIB)
#define THREAD_COST (8 * GL_KIB)
/* Rescans can cost a small heap several times its size. They count until the cost is so many times
 * min_heap, and so never add much memory. */
enum { RESCANS_COUNT_UNTIL = 3 };

/* The first barren cycles in a row each double the headroom. A leak that begins then fills all of
 * it, once, so the goal stretches only as far as that cannot hurt, and not to save cycles that are
 * cheap. */
#define WORTH_SAVING (48 * GL_MIB)
#define LONGEST_STRETCH (512 * GL_MIB)
enum { BARREN_PART = 32, MOST_DOUBLINGS = 2, MEMORY_PART = 8 };

static size_t percent_of(size_t bytes, uint64_t percent)
{
    size_t product;
    return __builtin_mul_overflow(bytes / 100, percent, &product) ? SIZE_MAX / 4
                                                                  : gl_min(product, SIZE_MAX / 4);
}

static size_t least_trigger(const struct gl_pacer *pacer)
{
    return pacer->min_heap + pacer->leak_allowance;
}

static size_t goal_by_growth(const struct gl_pacer *pacer, size_t live)
{
    if (pacer->growth_percent == GL_OFF)
        return GL_OFF;
    /* Roots cost as much to scan as blocks, so they earn headroom too. */
    size_t headroom = percent_of(live + pacer->other_cost, pacer->growth_percent);
    unsigned doublings = pacer->live + pacer->other_cost < WORTH_SAVING ? 0 : pacer->barren_cycles;
    size_t stretched = live + (gl_min(headroom, LONGEST_STRETCH) << doublings);
    size_t goal = gl_max(live + headroom, gl_min(stretched, pacer->longest_stretch));
    goal = gl_max(goal, pacer->kept + percent_of(pacer->kept, pacer->growth_percent) / 4);
    return gl_max(goal, least_trigger(pacer) + pacer->min_heap / 2);
}

/* With too little headroom the program would do nothing but wait: the limit then gives way. */
static size_t goal_by_limit(const struct gl_pacer *pacer, size_t live)
{
    if (pacer->limit == GL_OFF)
        return GL_OFF;
    live += pacer->parked;
    return live > pacer->limit ? live * 2 : gl_max(pacer->limit, live + live / 10);
}

static void plan(struct gl_pacer *pacer)
{
    size_t by_growth = goal_by_growth(pacer, pacer->live);
    size_t by_limit = goal_by_limit(pacer, pacer->live);
    pacer->over_limit = pacer->live + pacer->parked > pacer->limit;
    pacer->limited = by_limit < by_growth;
    pacer->trigger = pacer->goal = gl_min(by_growth, by_limit);
    if (pacer->goal == GL_OFF)
        return;
    pacer->goal = gl_max(pacer->goal, pacer->kept + gl_max(pacer->kept / 50, LEAST_HEADROOM));
    size_t headroom = pacer->goal - pacer->kept;
    pacer->trigger = pacer->goal - gl_min(gl_max(pacer->runway, headroom / 5), headroom / 4 * 3);
    if (!pacer->limited)
        pacer->trigger =
            pacer->kept ? gl_max(pacer->trigger, least_trigger(pacer)) : pacer->min_heap;
    /* Old garbage may hold up to half of the headroom. */
    size_t major_goal = gl_min(goal_by_growth(pacer, pacer->major_kept), by_limit);
    pacer->wants_major =
        pacer->kept > pacer->major_kept + gl_excess(major_goal, pacer->major_kept) / 2;
}

void gl_pacer_init(struct gl_pacer *pacer, const struct gl_options *options, size_t limit)
{
    *pacer = (struct gl_pacer){.growth_percent = options->growth_percent,
                               .min_heap = gl_min(options->min_heap_bytes, SIZE_MAX / 4)};
    gl_pacer_set_limit(pacer, limit);
}

void gl_pacer_set_limit(struct gl_pacer *pacer, size_t limit)
{
    pacer->limit = limit;
    plan(pacer);
}

void gl_pacer_set_memory(struct gl_pacer *pacer, size_t bytes)
{
    pacer->longest_stretch = gl_min(bytes / MEMORY_PART, LONGEST_STRETCH);
}

bool gl_pacer_is_barren(size_t unreachable_bytes, size_t live_bytes)
{
    return unreachable_bytes < live_bytes / BARREN_PART;
}

void gl_pacer_learn(struct gl_pacer *pacer, const struct gl_pacer_feedback *feedback)
{
    pacer->kept = feedback->kept_bytes;
    pacer->other_cost =
        feedback->root_bytes + feedback->mappings * MAPPING_COST + feedback->threads * THREAD_COST;
    if (!feedback->barren)
        pacer->barren_cycles = 0;
    else if (!feedback->forced && !feedback->minor && pacer->barren_cycles < MOST_DOUBLINGS)
        pacer->barren_cycles++;
    pacer->leak_allowance = gl_min(feedback->store_bytes / STORE_PART, MOST_FOR_STORE);
    pacer->parked = gl_min(feedback->parked_bytes, feedback->kept_bytes);
    size_t live = gl_excess(feedback->kept_bytes, feedback->floating_bytes + pacer->parked);
    if (feedback->minor) {
        /* What a minor cycle promotes is not known to live, and earns no headroom. */
        live = gl_min(live, pacer->live);
    } else {
        pacer->major_kept = feedback->kept_bytes;
    }
    pacer->live = live;
    pacer->other_cost +=
        gl_min(feedback->rescanned_bytes,
               gl_excess(RESCANS_COUNT_UNTIL * pacer->min_heap, live + pacer->other_cost));

    uint64_t running_ns = gl_max(gl_excess(feedback->marking_ns, feedback->stalled_ns), 1);
    size_t unhindered =
        percent_of(feedback->grown_bytes, gl_min(120 * feedback->marking_ns / running_ns, 1000));
    pacer->runway = gl_max(unhindered, (pacer->runway + unhindered) / 2);
    plan(pacer);
}

void gl_pacer_shrink(struct gl_pacer *pacer, size_t used_bytes)
{
    pacer->before_fall = gl_max(pacer->before_fall, pacer->live);
    pacer->barren_cycles = 0;
    pacer->kept = used_bytes;
    pacer->live = gl_min(pacer->live, used_bytes);
    pacer->major_kept = gl_min(pacer->major_kept, used_bytes);
    plan(pacer);
}

static size_t trigger_after_shrinking(struct gl_pacer pacer, size_t used_bytes)
{
    gl_pacer_shrink(&pacer, used_bytes);
    return pacer.trigger;
}

struct gl_slope gl_pacer_slope(const struct gl_pacer *pacer, size_t used_bytes, uint64_t now_ns)
{
    size_t floor = used_bytes / 2;
    if (floor <= pacer->min_heap || pacer->trigger == GL_OFF || now_ns < pacer->rigid_until_ns)
        return (struct gl_slope){0};
    return (struct gl_slope){floor, trigger_after_shrinking(*pacer, floor),
                             trigger_after_shrinking(*pacer, 0)};
}

/* Only a cycle tells a leak from a program that fills its heap again. The latter gets its former
 * goal back, and so does not pay for the cycles of growing each time. */
void gl_pacer_weigh(struct gl_pacer *pacer, size_t start_bytes, size_t reclaimed_bytes,
                    uint64_t cpu_ns, uint64_t end_ns)
{
    size_t unreclaimed = gl_excess(start_bytes, reclaimed_bytes);
    size_t former = gl_min(gl_max(pacer->before_fall, unreclaimed), pacer->limit / 4 * 3);
    size_t worthwhile = gl_max(pacer->kept, pacer->min_heap) / WORTHWHILE_PART;
    bool in_vain = pacer->before_fall && reclaimed_bytes < worthwhile;
    if (in_vain)
        pacer->repaid_ns = gl_max(pacer->repaid_ns, end_ns) + REST_FACTOR * cpu_ns;
    pacer->rigid_until_ns = in_vain ? gl_excess(pacer->repaid_ns, REST_FACTOR * FREE_TRIAL_NS) : 0;
    bool rests = pacer->rigid_until_ns > end_ns;
    if (rests || !in_vain || pacer->kept >= pacer->before_fall)
        pacer->before_fall = 0;
    if (!rests && pacer->kept < unreclaimed / 2) /* it fell during the cycle */
        pacer->before_fall = gl_max(pacer->before_fall, unreclaimed);
    if (rests && former > pacer->kept) {
        pacer->kept = pacer->live = pacer->major_kept = former;
        plan(pacer);
    }
}

void gl_pacer_back_off(struct gl_pacer *pacer, size_t used_bytes)
{
    if (pacer->goal == GL_OFF)
        return;
    pacer->kept = used_bytes;
    pacer->trigger = used_bytes + gl_max(used_bytes / 4, GL_MIB);
    pacer->goal = gl_max(pacer->goal, pacer->trigger + pacer->trigger / 4);
}

size_t gl_pacer_allowance(const struct gl_pacer *pacer, size_t start_bytes, size_t marked_bytes,
                          bool passed)
{
    if (pacer->goal == GL_OFF)
        return GL_OFF;
    /* If more is alive than was expected, the goal rises with it. */
    size_t goal = gl_max(pacer->goal, gl_min(goal_by_growth(pacer, marked_bytes),
                                             goal_by_limit(pacer, marked_bytes)));
    size_t runway = gl_max(gl_excess(goal, start_bytes), gl_max(start_bytes / 64, LEAST_HEADROOM));
    /* The first pass earns its share as it goes. The rest is for the rescans. */
    size_t percent = gl_min(marked_bytes / (pacer->live / 100 + 1), 100);
    /* A program that has leaked nothing is not held to the marker's pace. */
    bool whole = passed || (pacer->barren_cycles && !pacer->limited);
    return start_bytes + (whole ? runway : percent_of(runway, 15 + percent * 55 / 100));
}
