#include "scan/cycle/greying.h"

#include "scan/cycle/modes.h"
#include "scan/cycle/pacing.h"
#include "scan/held/held.h"

enum { MOST_OVERFLOW_RESCANS = 16, FEWEST_MAPPINGS = 128 };
/* What half of a pause target is enough for, by the length of the whole. */
#define NS_PER_MAPPING (2 * GL_US)
#define HEAP_PER_NS (4 * GL_KIB)

const char gl_unreadable_memory[] = "some of the program's memory cannot be read";

/* ---- Roots ---- */

const char *gl_cycle_list_roots(struct gl_cycle *cycle, bool detailed)
{
    const char *failure = gl_roots_list(&cycle->roots, cycle->barrier, detailed);
    /* The mprotect barrier sees the changes itself once it has armed a page. */
    if (!failure && !(cycle->barrier && cycle->roots.mapped_bytes && cycle->first_pass_done) &&
        !(cycle->barrier && cycle->barrier->alters_protection()))
        gl_roots_flag_protected_spans(&cycle->roots);
    return failure;
}

static void grey_range(void *context, const struct gl_root *root, struct gl_range range)
{
    struct gl_cycle *cycle = context;
    struct gl_marking *marking = &cycle->marking;
    (void)root;
    cycle->last_root_bytes += range.end - range.start;
    if (!cycle->first_pass_done)
        cycle->record.root_bytes += range.end - range.start;
    /* Without memory for packets, there may be more roots than the stack holds. */
    while (marking->overflowed && marking->leader->count > GL_MARKER_STACK / 4)
        gl_marker_step(marking->leader, GL_MIB);
    gl_marker_root(marking->leader, range);
}

static void grey_word(void *context, const struct gl_root *root, uintptr_t address)
{
    (void)root;
    gl_marker_word(((struct gl_cycle *)context)->marking.leader, 0, address);
}

const char *gl_cycle_grey_roots(struct gl_cycle *cycle, struct gl_root_pass pass)
{
    pass.range = grey_range;
    pass.word = grey_word;
    pass.context = cycle;
    cycle->last_root_bytes = 0;
    return gl_roots_visit(&cycle->roots, &pass);
}

/* ---- Dirty pages ---- */

static void ignore(void *context, struct gl_range range)
{
    (void)context;
    (void)range;
}

/* Pages that the kernel wrote past the barrier. Outside the heap, only private anonymous memory is
 * ever taken for clean. */
static void grey_pinned(void *context, struct gl_range pages)
{
    struct gl_cycle *cycle = context;
    if (gl_range_has(gl_chunks_range(&cycle->heap->chunks), pages.start)) {
        gl_marker_dirty(cycle->marking.leader, pages);
        return;
    }
    for (const struct gl_mapping *mapping;
         pages.start < pages.end && (mapping = gl_maps_from(&cycle->roots.mappings, pages.start));
         pages.start = mapping->range.end) {
        struct gl_range reach = {pages.start - 8, pages.end + 8}; /* for a pointer on the border */
        if (mapping->backing == GL_BACKING_ANONYMOUS && !mapping->shared && mapping->readable)
            gl_marker_root(cycle->marking.leader, gl_range_clip(reach, mapping->range));
    }
}

/* The kernel lists the written pages by walking all the page tables. */
static bool heap_is_slow_to_harvest(const struct gl_cycle *cycle)
{
    return cycle->barrier == &gl_uffd_barrier &&
           gl_heap_footprint(cycle->heap) / HEAP_PER_NS > cycle->options->pause_ns;
}

/* How many mappings the pause is to look at if it is hurried, or else 0. */
static size_t mappings_in_a_hurry(const struct gl_cycle *cycle)
{
    size_t affordable = gl_max(cycle->options->pause_ns / NS_PER_MAPPING, FEWEST_MAPPINGS);
    bool large = cycle->roots.listed > affordable || heap_is_slow_to_harvest(cycle);
    return large && cycle->heap->forgiving && gl_roots_can_hurry(&cycle->roots) ? affordable / 2
                                                                                : 0;
}

const char *gl_cycle_grey_changes(struct gl_cycle *cycle, bool stopped)
{
    const struct gl_mode_policy *policy = gl_mode_policy(cycle->options->mode);
    size_t hurried = cycle->hurried_mappings = stopped ? mappings_in_a_hurry(cycle) : 0;
    const char *failure = hurried ? NULL : gl_cycle_list_roots(cycle, false);
    if (failure)
        return failure;
    if (stopped)
        gl_held_read_watched(true);
    /* Only black blocks need scanning again, and before the first pass there are none. */
    bool any_marked = cycle->first_pass_done || cycle->record.minor;
    if (cycle->barrier && !(hurried && heap_is_slow_to_harvest(cycle)))
        cycle->barrier->harvest_heap(!stopped, any_marked ? gl_marker_dirty : ignore,
                                     cycle->marking.leader);
    else if (!cycle->barrier && any_marked && !stopped)
        gl_marker_dirty(cycle->marking.leader, gl_chunks_range(&cycle->heap->chunks));
    if (stopped && policy->in_mark_termination)
        policy->in_mark_termination(cycle);
    gl_held_harvest_pinned(any_marked ? grey_pinned : ignore, cycle);
    bool brief = !cycle->roots.exact && (cycle->barrier ? cycle->first_pass_done : stopped);
    return gl_cycle_grey_roots(cycle, (struct gl_root_pass){.barrier = cycle->barrier,
                                                            .stopped = stopped,
                                                            .brief = brief,
                                                            .most_mappings = hurried});
}

/* The heap is not armed again: its dirty pages lead a minor cycle to the blocks born since. */
const char *gl_cycle_grey_after_verdict(struct gl_cycle *cycle, bool brief)
{
    const char *failure = gl_cycle_list_roots(cycle, false);
    if (failure)
        return failure;
    cycle->barrier->harvest_heap(false, gl_marker_dirty, cycle->marking.leader);
    return gl_cycle_grey_roots(cycle,
                               (struct gl_root_pass){.barrier = cycle->barrier, .brief = brief});
}

/* ---- Draining ---- */

const char *gl_cycle_drain(struct gl_cycle *cycle)
{
    gl_marking_welcome_assistants(&cycle->marking, cycle->markers_stopped);
    bool drained = gl_marking_drain(&cycle->marking, cycle->markers, gl_cycle_pace, cycle);
    return drained ? NULL : gl_cycle_interrupted;
}

static bool always(void *context)
{
    (void)context;
    return true;
}

const char *gl_cycle_drain_stopped(struct gl_cycle *cycle, enum gl_root_share share)
{
    struct gl_marking *marking = &cycle->marking;
    GL_CHECK("world.stopped", gl_world_is_stopped());
    gl_marking_drain(marking, cycle->markers_stopped, always, NULL);
    /* Work that a full mark stack dropped is found again from the roots and the marked blocks. */
    for (int rescans = 0; marking->overflowed; rescans++) {
        if (rescans == MOST_OVERFLOW_RESCANS)
            return "no memory for marking";
        const char *failure =
            gl_cycle_grey_roots(cycle, (struct gl_root_pass){.share = share, .stopped = true});
        if (failure)
            return failure;
        gl_marking_drain(marking, 1, always, NULL);
        marking->overflowed = false;
        gl_marker_dirty(marking->leader, gl_chunks_range(&cycle->heap->chunks));
        gl_marking_drain(marking, 1, always, NULL);
    }
    return marking->unreadable && cycle->roots.exact ? gl_unreadable_memory : NULL;
}
