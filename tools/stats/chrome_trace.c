/* chrome_trace.c - a "pauses" document as Chrome trace events, which Perfetto opens. */
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/render.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Slices on one track must nest, so delays that overlap go on tracks of their own. */
enum { CYCLE_TRACK = 1, PAUSE_TRACK, STALL_TRACK, FIRST_DELAY_TRACK, DELAY_TRACKS_MAX = 256 };

struct trace {
    json_t *events;
    json_int_t pid;
    double offset_ns; /* from the start of the run to that of this process */
};

static json_t *add_event(struct trace *trace, const char *phase, int track, const char *name,
                         double time_ns)
{
    json_t *event = must(json_pack("{ss ss sI si sf}", "name", name, "ph", phase, "pid", trace->pid,
                                   "tid", track, "ts", (trace->offset_ns + time_ns) / 1e3));
    json_array_append_new(trace->events, event);
    return event;
}

static json_t *add_slice(struct trace *trace, int track, const char *name, double start_ns,
                         double duration_ns)
{
    json_t *slice = add_event(trace, "X", track, name, start_ns);
    json_object_set_new(slice, "dur", json_real(fmax(duration_ns, 0) / 1e3));
    return slice;
}

static void add_name(struct trace *trace, const char *of_what, int track, const char *name)
{
    json_object_set_new(add_event(trace, "M", track, of_what, 0), "args",
                        json_pack("{ss}", "name", name));
}

static void add_level(struct trace *trace, const char *name, double time_ns, double bytes)
{
    json_object_set_new(add_event(trace, "C", CYCLE_TRACK, name, time_ns), "args",
                        json_pack("{sf}", "bytes", fmax(bytes, 0)));
}

static void add_cycle(struct trace *trace, json_t *cycle)
{
    double start_ns = number_at(cycle, "start_ns");
    double marked_ns = number_at(cycle, "marked_ns");
    double end_ns = number_at(cycle, "end_ns");
    bool abandoned = json_is_string(value_at(cycle, "abandoned"));
    const char *name = json_is_true(value_at(cycle, "minor")) ? "minor cycle" : "cycle";
    json_object_set(add_slice(trace, CYCLE_TRACK, abandoned ? "abandoned cycle" : name, start_ns,
                              end_ns - start_ns),
                    "args", cycle);
    add_slice(trace, CYCLE_TRACK, "mark", start_ns, marked_ns - start_ns);
    add_level(trace, "heap", start_ns, number_at(cycle, "heap_start_bytes"));
    if (abandoned)
        return;
    add_slice(trace, CYCLE_TRACK, "sweep", marked_ns, end_ns - marked_ns);
    double peak_bytes = number_at(cycle, "heap_peak_bytes");
    add_level(trace, "heap", marked_ns, peak_bytes);
    const json_t *end_bytes = value_at(cycle, "heap_end_bytes"); /* Older files lack it. */
    add_level(trace, "heap", end_ns,
              end_bytes != NULL ? json_number_value(end_bytes)
                                : peak_bytes - number_at(cycle, "reclaimed_bytes"));
    add_level(trace, "live", end_ns, number_at(cycle, "live_bytes"));
    if (json_is_integer(value_at(cycle, "goal_bytes")))
        add_level(trace, "goal", end_ns, number_at(cycle, "goal_bytes"));
    if (json_is_integer(value_at(cycle, "parked_bytes"))) {
        add_level(trace, "parked", end_ns, number_at(cycle, "parked_bytes"));
        add_level(trace, "evicted", end_ns, number_at(cycle, "evicted_bytes"));
    }
}

static void add_pause(struct trace *trace, json_t *pause)
{
    static const char *const parts[][2] = {
        {"stop", "stop_ns"}, {"roots", "roots_ns"}, {"rescan", "rescan_ns"}};
    double time_ns = number_at(pause, "start_ns");
    const char *name = strcmp(string_at(pause, "kind"), "park") == 0 ? "park pause" : "pause";
    json_object_set(add_slice(trace, PAUSE_TRACK, name, time_ns, number_at(pause, "total_ns")),
                    "args", pause);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        double duration_ns = number_at(pause, parts[i][1]);
        if (duration_ns > 0)
            add_slice(trace, PAUSE_TRACK, parts[i][0], time_ns, duration_ns);
        time_ns += duration_ns;
    }
}

static void add_delays(struct trace *trace, const json_t *delays)
{
    double busy_until_ns[DELAY_TRACKS_MAX] = {0};
    size_t index = 0;
    json_t *delay = NULL;
    json_array_foreach(delays, index, delay)
    {
        double start_ns = number_at(delay, "start_ns");
        double duration_ns = number_at(delay, "total_ns");
        int track = 0;
        while (track < DELAY_TRACKS_MAX - 1 && busy_until_ns[track] > start_ns)
            track++;
        if (busy_until_ns[track] == 0)
            add_name(trace, "thread_name", FIRST_DELAY_TRACK + track, "delays");
        busy_until_ns[track] = start_ns + duration_ns;
        add_slice(trace, FIRST_DELAY_TRACK + track, string_at(delay, "kind"), start_ns,
                  duration_ns);
    }
}

static void add_longest_stall(struct trace *trace, json_t *stall)
{
    if (number_at(stall, "length_us") <= 0)
        return;
    add_name(trace, "thread_name", STALL_TRACK, "longest stall");
    json_object_set(add_slice(trace, STALL_TRACK, "longest stall",
                              1e3 * number_at(stall, "start_us"),
                              1e3 * number_at(stall, "length_us")),
                    "args", stall);
}

static void add_process(struct trace *trace, const json_t *process)
{
    trace->pid = json_integer_value(value_at(process, "stats.pid"));
    add_name(trace, "process_name", CYCLE_TRACK, string_at(process, "stats.program"));
    add_name(trace, "thread_name", CYCLE_TRACK, "cycles");
    add_name(trace, "thread_name", PAUSE_TRACK, "pauses");
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(value_at(process, "cycles"), index, item)
    {
        add_cycle(trace, item);
    }
    json_array_foreach(value_at(process, "pauses"), index, item)
    {
        add_pause(trace, item);
    }
    add_delays(trace, value_at(process, "delays"));
    add_longest_stall(trace, value_at(process, "stats.longest_stall"));
}

json_t *trace_of(const json_t *pauses)
{
    struct trace trace = {.events = must(json_array())};
    const json_t *processes = value_at(pauses, "processes");
    double origin_ns = INFINITY;
    size_t index = 0;
    json_t *process = NULL;
    json_array_foreach(processes, index, process)
    {
        origin_ns = fmin(origin_ns, number_at(process, "start_ns"));
    }
    json_array_foreach(processes, index, process)
    {
        trace.offset_ns = number_at(process, "start_ns") - origin_ns;
        add_process(&trace, process);
    }
    return must(json_pack("{si ss so}", "version", DOCUMENT_VERSION, "displayTimeUnit", "ms",
                          "traceEvents", trace.events));
}
