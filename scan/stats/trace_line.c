/* trace_line.c - the line that trace=1 logs for each cycle, laid out like Go's gctrace. */
#include "scan/os/log.h"
#include "scan/os/text.h"
#include "scan/stats/tally.h"

struct figure {
    char text[24];
};

static struct figure thousandths(uint64_t value)
{
    struct figure figure;
    gl_format(figure.text, sizeof figure.text, "%lu.%03lu", value / 1000, value % 1000);
    return figure;
}

static struct figure ms(uint64_t duration_ns)
{
    return thousandths(duration_ns / GL_US);
}

static struct figure mib(uint64_t bytes)
{
    struct figure figure = {"no"};
    if (bytes != GL_OFF) {
        uint64_t tenths = (bytes / GL_KIB * 10 + GL_KIB / 2) / GL_KIB;
        gl_format(figure.text, sizeof figure.text, "%lu.%lu", tenths / 10, tenths % 10);
    }
    return figure;
}

static void format_times(char *text, size_t size, const struct gl_cycle_entry *cycle)
{
    const struct gl_cycle_record *record = &cycle->record;
    uint64_t collector_ns = gl_load_relaxed(&gl_tally.cycle_cpu_ns);
    uint64_t later_pauses_ns = cycle->retry_pause_ns + cycle->final_pause_ns;
    uint64_t concurrent_ns =
        gl_excess(record->marked_ns, record->start_ns + cycle->start_pause_ns + later_pauses_ns);
    gl_format(text, size, "gc %lu @%ss %lu%%: %s+%s+%s+%s ms clock, %s ms cpu, %s/%s/%s ms delay",
              cycle->number, thousandths(gl_excess(record->start_ns, gl_run.start_ns) / GL_MS).text,
              collector_ns * 100 / gl_max(gl_run_cpu_ns(collector_ns), 1),
              ms(cycle->start_pause_ns).text, ms(concurrent_ns).text, ms(later_pauses_ns).text,
              ms(gl_excess(record->end_ns, record->marked_ns)).text, ms(record->cpu_ns).text,
              ms(cycle->delay_ns[GL_DELAY_FAULT]).text, ms(cycle->delay_ns[GL_DELAY_STALL]).text,
              ms(cycle->delay_ns[GL_DELAY_MEMORY]).text);
}

void gl_log_trace_line(const struct gl_cycle_entry *cycle)
{
    const struct gl_cycle_record *record = &cycle->record;
    const char *barrier = gl_barrier_name(record->barrier);
    const char *trigger = gl_trigger_names[record->trigger];
    char times[256];
    format_times(times, sizeof times, cycle);
    if (record->abandoned) {
        gl_log("%s, %s (%s) abandoned: %s", times, barrier, trigger, record->abandoned);
        return;
    }
    char parking[80] = "";
    if (gl_mode_parks(gl_run.options->mode))
        gl_format(parking, sizeof parking, ", %s MB parked, %s MB evicted",
                  mib(record->parked_bytes).text, mib(record->evicted_bytes).text);
    gl_log("%s, %s->%s->%s MB, %s MB goal, %s MB roots, %s MB garbage, %s+%s MB floating, "
           "%lu pauses, %u rounds, %u/%u threads, %s (%s%s%s)%s",
           times, mib(record->heap_start_bytes).text, mib(record->heap_peak_bytes).text,
           mib(record->live_bytes).text, mib(record->goal_bytes).text, mib(record->root_bytes).text,
           mib(record->unreachable_bytes).text, mib(record->born_bytes).text,
           mib(record->dirtied_bytes).text, cycle->pauses, record->rounds, record->threads,
           record->markers, barrier, trigger, record->minor ? ", minor" : "",
           record->overrun ? ", overrun" : "", parking);
}
