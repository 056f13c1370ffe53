#include "scan/stats/stalls.h"

#include "scan/stats/histogram.h"

struct gl_stall gl_stall_of_pause(const struct gl_pause_record *pause)
{
    struct gl_stall stall = {.start_ns = pause->start_ns,
                             .end_ns = pause->start_ns + pause->total_ns,
                             .part_ns[GL_STALL_STOP] = pause->stop_ns};
    uint64_t work_ns = gl_excess(pause->total_ns, pause->stop_ns);
    if (pause->kind == GL_PAUSE_PARK) {
        stall.part_ns[GL_STALL_EVICTION] = work_ns;
    } else if (pause->kind == GL_PAUSE_REPORT) {
        stall.part_ns[GL_STALL_REPORT] = work_ns;
    } else {
        stall.part_ns[GL_STALL_ROOTS] = pause->roots_ns;
        stall.part_ns[GL_STALL_RESCAN] = pause->rescan_ns;
        stall.part_ns[GL_STALL_BARRIER] = gl_excess(work_ns, pause->roots_ns + pause->rescan_ns);
    }
    return stall;
}

struct gl_stall gl_stall_of_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    struct gl_stall stall = {.start_ns = start_ns, .end_ns = start_ns + duration_ns};
    stall.part_ns[GL_STALL_DELAYS + kind] = duration_ns;
    return stall;
}

static uint64_t break_between(const struct gl_stall *a, const struct gl_stall *b)
{
    return gl_excess(gl_max(a->start_ns, b->start_ns), gl_min(a->end_ns, b->end_ns));
}

static bool adjoins(const struct gl_stall *a, const struct gl_stall *b)
{
    uint64_t break_ns = break_between(a, b);
    uint64_t length_ns = gl_stall_length_ns(a) + break_ns + gl_stall_length_ns(b);
    return break_ns <= GL_SHORT_BREAK_NS ||
           (break_ns <= GL_LONG_BREAK_NS &&
            (a->breaks_ns + break_ns + b->breaks_ns) * GL_STALL_PER_BREAK <= length_ns);
}

static void absorb(struct gl_stall *into, struct gl_stall *run)
{
    into->breaks_ns += break_between(into, run) + run->breaks_ns;
    into->start_ns = gl_min(into->start_ns, run->start_ns);
    into->end_ns = gl_max(into->end_ns, run->end_ns);
    for (size_t part = 0; part < GL_STALL_PARTS; part++)
        into->part_ns[part] += run->part_ns[part];
    *run = (struct gl_stall){0};
}

bool gl_stall_runs_add(struct gl_stall_runs *runs, struct gl_stall event)
{
    /* With each run that it absorbs, it may come to adjoin one that it has passed. */
    for (size_t i = 0; i < GL_OPEN_STALLS;) {
        bool joins = runs->open[i].end_ns != 0 && adjoins(&runs->open[i], &event);
        if (joins)
            absorb(&event, &runs->open[i]);
        i = joins ? 0 : i + 1;
    }
    struct gl_stall *oldest = runs->open;
    for (struct gl_stall *run = runs->open; run < runs->open + GL_OPEN_STALLS; run++)
        if (run->end_ns < oldest->end_ns)
            oldest = run;
    *oldest = event;
    if (gl_stall_length_ns(&event) < gl_stall_length_ns(&runs->longest))
        return false;
    runs->longest = event;
    return true;
}

void gl_stall_put_json(struct gl_json *json, const char *key, const struct gl_stall *stall,
                       uint64_t origin_ns)
{
    static const char *const names[GL_STALL_PARTS] = {
        "stop", "roots", "rescan", "barrier", "eviction", "report", "fault", "assist", "memory"};
    uint64_t paused_ns = 0, delayed_ns = 0;
    for (size_t part = 0; part < GL_STALL_PARTS; part++)
        *(part < GL_STALL_DELAYS ? &paused_ns : &delayed_ns) += stall->part_ns[part];
    /* Where they overlap, the delays share what the pauses leave. */
    uint64_t room_ns = gl_excess(gl_stall_length_ns(stall), paused_ns);
    double share = delayed_ns > room_ns ? (double)room_ns / (double)delayed_ns : 1;

    gl_json_open(json, key, '{');
    gl_json_number(json, "start_us", gl_nearest_us(gl_excess(stall->start_ns, origin_ns)));
    gl_json_number(json, "length_us", gl_nearest_us(gl_stall_length_ns(stall)));
    gl_json_open(json, "parts_us", '{');
    for (size_t part = 0; part < GL_STALL_PARTS; part++) {
        double part_ns = (double)stall->part_ns[part] * (part < GL_STALL_DELAYS ? 1 : share);
        gl_json_number(json, names[part], gl_nearest_us((uint64_t)part_ns));
    }
    gl_json_close(json, '}');
    gl_json_close(json, '}');
}
