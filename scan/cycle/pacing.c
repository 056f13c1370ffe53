#include "scan/cycle/pacing.h"

#include "scan/pacer/throttle.h"

void gl_cycle_begin_pacing(struct gl_cycle *cycle)
{
    struct gl_pacer *pacer = &cycle->pacer;
    size_t start_bytes = cycle->record.heap_start_bytes;
    cycle->feedback = (struct gl_pacer_feedback){0};
    gl_throttle_report_fall(pacer);
    gl_throttle_watch(gl_pacer_slope(pacer, start_bytes, cycle->record.start_ns));
    gl_throttle_begin_cycle(gl_pacer_allowance(pacer, start_bytes, 0, false), pacer->over_limit);
}

bool gl_cycle_pace(void *context)
{
    struct gl_cycle *cycle = context;
    if (!cycle->first_pass_done)
        cycle->first_pass_bytes = cycle->marking.marked_bytes;
    /* A minor cycle has no telling how far it has got. */
    size_t allowance =
        gl_pacer_allowance(&cycle->pacer, cycle->record.heap_start_bytes, cycle->first_pass_bytes,
                           cycle->first_pass_done || cycle->record.minor);
    gl_throttle_set(cycle->heap, cycle->stalls_all ? 0 : allowance, allowance);
    return !cycle->interrupted;
}

void gl_cycle_pace_after_marking(struct gl_cycle *cycle)
{
    struct gl_cycle_record *record = &cycle->record;
    record->heap_peak_bytes = gl_heap_used_bytes(cycle->heap);
    cycle->slack_percent = gl_heap_slack_percent(cycle->heap);
    cycle->feedback.grown_bytes = gl_excess(record->heap_peak_bytes, record->heap_start_bytes);
    cycle->feedback.marking_ns = gl_now_ns() - record->start_ns;
    cycle->feedback.stalled_ns = gl_throttle_stalled_ns();
    cycle->stalls_all = false;
    cycle->first_pass_done = true;
    gl_cycle_pace(cycle);
}

/* Above the goal, the program may refill only half of what was evicted. With all of it, one that
 * leaks faster than the disk writes would start each cycle higher than the last. */
void gl_cycle_pace_eviction(struct gl_cycle *cycle)
{
    size_t departing = cycle->parking.departing_bytes;
    size_t gone = cycle->parking.evicted_bytes + departing;
    size_t allowance =
        gl_max(cycle->pacer.goal, gl_excess(cycle->record.heap_peak_bytes, gone / 2));
    if (allowance != GL_OFF) /* departing spans no longer count as used, but still take memory */
        allowance = gl_excess(allowance, departing);
    gl_throttle_set(cycle->heap, allowance, allowance);
}

void gl_cycle_teach_pacer(struct gl_cycle *cycle)
{
    const struct gl_cycle_record *record = &cycle->record;
    struct gl_pacer_feedback *feedback = &cycle->feedback;
    if (record->abandoned) {
        gl_pacer_back_off(&cycle->pacer, record->heap_peak_bytes);
        return;
    }
    feedback->minor = record->minor;
    feedback->root_bytes = record->root_bytes;
    feedback->floating_bytes = gl_min(feedback->grown_bytes, record->dirtied_bytes);
    feedback->store_bytes = cycle->parking.store.bytes;
    feedback->parked_bytes = cycle->parking.resident_bytes;
    /* Neither what the caches hold nor blocks replaced since the verdict may look like growth.
     * What was freed since, and not replaced, earns no headroom. */
    size_t judged = gl_max(record->live_bytes + record->unreachable_bytes, cycle->judged_bytes);
    feedback->kept_bytes =
        gl_min(gl_excess(judged, record->reclaimed_bytes), gl_heap_used_bytes(cycle->heap));
    gl_pacer_learn(&cycle->pacer, feedback);
}

void gl_cycle_end_pacing(struct gl_cycle *cycle)
{
    struct gl_cycle_record *record = &cycle->record;
    if (!gl_trigger_is_forced(record->trigger))
        gl_pacer_weigh(&cycle->pacer, record->heap_start_bytes, record->reclaimed_bytes,
                       record->cpu_ns, record->end_ns);
    record->goal_bytes = cycle->pacer.goal;
}
