#include "scan/cycle/pacing.h"

#include "scan/pacer/throttle.h"

/* Growth is not what keeps a round long if it is less than this part of the work. And once a round
 * takes only so many pause targets, stalling until the end costs less than more rounds would. */
enum { SLIGHT_PART = 16, SHORT_ROUND = 16 };

void gl_cycle_pace_anew(struct gl_cycle *cycle)
{
    cycle->pace = (struct gl_round_pace){.start_ns = gl_now_ns(),
                                         .start_bytes = gl_heap_used_bytes(cycle->heap),
                                         .most_bytes_per_ms = SIZE_MAX};
}

void gl_cycle_begin_pacing(struct gl_cycle *cycle)
{
    struct gl_pacer *pacer = &cycle->pacer;
    size_t start_bytes = cycle->record.heap_start_bytes;
    cycle->feedback = (struct gl_pacer_feedback){0};
    gl_cycle_pace_anew(cycle);
    gl_throttle_report_fall(pacer);
    gl_throttle_watch(gl_pacer_slope(pacer, start_bytes, cycle->record.start_ns));
    gl_throttle_begin_cycle(gl_pacer_allowance(pacer, start_bytes, 0, false), pacer->over_limit);
}

static size_t allowance_of(const struct gl_cycle *cycle)
{
    /* What a program without leaks has allocated meanwhile is alive too, and raises the goal.
     * After the verdict, each rescan would raise it again by what the one before let through. */
    size_t so_far = cycle->pace.marked_at_verdict ?: cycle->marking.marked_bytes;
    size_t marked = cycle->pacer.barren_cycles ? so_far : cycle->first_pass_bytes;
    /* A minor cycle has no telling how far it has got. */
    return gl_pacer_allowance(&cycle->pacer, cycle->record.heap_start_bytes, marked,
                              cycle->first_pass_done || cycle->record.minor);
}

bool gl_cycle_pace(void *context)
{
    struct gl_cycle *cycle = context;
    if (!cycle->first_pass_done)
        cycle->first_pass_bytes = cycle->marking.marked_bytes;
    if (!cycle->first_pass_done || !cycle->pace.metered) {
        size_t allowance = allowance_of(cycle);
        gl_throttle_set(cycle->heap, allowance, allowance);
    }
    if (gl_marking_has_answer(&cycle->marking))
        gl_throttle_offer_work();
    return !cycle->interrupted;
}

static size_t per_ms(size_t bytes, uint64_t ns)
{
    return gl_min(bytes, SIZE_MAX / 1000) * 1000 / (ns / GL_US + 1);
}

/* All the room at once would be used up at once, and the thread would then stand still. A round as
 * long as the last may use half of it. If each round's work is what grew during the one before, a
 * higher rate may fit too: the one at which all the rounds to come just use up the room. */
static size_t affordable_rate(const struct gl_round_pace *pace, size_t room)
{
    size_t percent = room / ((room + pace->last_grown_bytes) / 100 + 1);
    return per_ms(gl_max(room / 2, pace->earlier_grown_bytes / 100 * percent), pace->last_ns);
}

static void meter(struct gl_cycle *cycle)
{
    struct gl_round_pace *pace = &cycle->pace;
    size_t allowance = allowance_of(cycle), used = gl_heap_used_bytes(cycle->heap);
    size_t rate = affordable_rate(pace, gl_excess(allowance, used));
    pace->metered = pace->most_bytes_per_ms != SIZE_MAX || !cycle->pacer.barren_cycles;
    if (pace->metered)
        gl_throttle_meter(pace->most_bytes_per_ms ? used : 0, gl_min(rate, pace->most_bytes_per_ms),
                          allowance);
}

void gl_cycle_pace_round(struct gl_cycle *cycle)
{
    struct gl_round_pace *pace = &cycle->pace;
    uint64_t now_ns = gl_now_ns();
    size_t used = gl_heap_used_bytes(cycle->heap), scanned = cycle->marking.scanned_bytes;
    pace->last_ns = now_ns - pace->start_ns;
    size_t grown = gl_excess(used, pace->start_bytes);
    pace->earlier_grown_bytes = cycle->record.rounds > 1 ? pace->last_grown_bytes : grown;
    pace->last_grown_bytes = grown;
    if (cycle->record.rounds > 1)
        cycle->feedback.rescanned_bytes += pace->last_scanned_bytes;
    pace->last_scanned_bytes = gl_excess(scanned, pace->start_scanned_bytes);
    pace->start_ns = now_ns;
    pace->start_bytes = used;
    pace->start_scanned_bytes = scanned;
    meter(cycle);
}

bool gl_cycle_hold_back(struct gl_cycle *cycle)
{
    struct gl_round_pace *pace = &cycle->pace;
    if (!pace->most_bytes_per_ms)
        return false;
    bool outright = pace->last_grown_bytes <= pace->last_scanned_bytes / SLIGHT_PART ||
                    pace->last_ns / SHORT_ROUND < cycle->options->pause_ns;
    if (!outright && cycle->record.rounds < pace->patient_until_round)
        return true;
    /* A slower round shows only in the length of the one after it. */
    pace->patient_until_round = cycle->record.rounds + 2;
    size_t rate = gl_min(per_ms(pace->last_grown_bytes, pace->last_ns), pace->most_bytes_per_ms);
    pace->most_bytes_per_ms = outright ? 0 : rate / 2;
    meter(cycle);
    return true;
}

void gl_cycle_pace_verdict(struct gl_cycle *cycle)
{
    if (!cycle->pace.marked_at_verdict)
        cycle->pace.marked_at_verdict = cycle->marking.marked_bytes;
    cycle->pace.metered = false;
    gl_cycle_pace(cycle);
}

void gl_cycle_pace_after_marking(struct gl_cycle *cycle)
{
    struct gl_cycle_record *record = &cycle->record;
    record->heap_peak_bytes = gl_heap_used_bytes(cycle->heap);
    cycle->slack_percent = gl_heap_slack_percent(cycle->heap);
    cycle->feedback.grown_bytes = gl_excess(record->heap_peak_bytes, record->heap_start_bytes);
    cycle->feedback.marking_ns = gl_now_ns() - record->start_ns;
    cycle->feedback.stalled_ns = gl_throttle_stalled_ns();
    cycle->first_pass_done = true;
    gl_cycle_pace_verdict(cycle);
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
    feedback->forced = gl_trigger_is_forced(record->trigger);
    /* Whoever has chosen another mode, or made free wait for a cycle, expects garbage. */
    feedback->barren = cycle->options->mode == GL_MODE_PARK && cycle->heap->honours_free &&
                       gl_pacer_is_barren(record->unreachable_bytes, record->live_bytes);
    feedback->root_bytes = record->root_bytes;
    feedback->mappings = cycle->roots.mappings.count;
    feedback->threads = record->threads;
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
