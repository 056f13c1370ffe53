/* tally.h - what stats.c records and stats_json.c, events_json.c and trace_line.c write out.
 *
 * A reader runs beside the writers, so two figures may be one event apart. */
#ifndef GL_TALLY_H
#define GL_TALLY_H

#include "scan/stats/event_ring.h"
#include "scan/stats/json_writer.h"
#include "scan/stats/stats.h"
#include "scan/stats/utilisation.h"

enum gl_pause_part { GL_PART_STOP, GL_PART_ROOTS, GL_PART_RESCAN, GL_PAUSE_PARTS };

enum {
    GL_PAUSE_KINDS = GL_PAUSE_PARK + 1,
    GL_TRIGGERS = GL_TRIGGER_NO_MEMORY + 1,
    GL_PAUSE_BANDS = 20,
    GL_REASONS = 16, /* the last stands for all further ones */
};

extern const char *const gl_pause_kind_names[GL_PAUSE_KINDS];
extern const char *const gl_pause_part_names[GL_PAUSE_PARTS];
extern const char *const gl_trigger_names[GL_TRIGGERS];
extern const char *const gl_delay_names[GL_DELAY_KINDS];

/* Round bounds for the histogram that people and Prometheus read. The last is GL_OFF. */
extern const uint64_t gl_pause_band_us[GL_PAUSE_BANDS];

/* A cycle, with what it cost the program since the one before. */
struct gl_cycle_entry {
    struct gl_cycle_record record;
    uint64_t number; /* from 1, abandoned cycles included */
    uint64_t pauses, start_pause_ns, retry_pause_ns, final_pause_ns;
    uint64_t delay_ns[GL_DELAY_KINDS]; /* faults include the estimated ones */
};

struct gl_delay_entry {
    uint64_t kind, start_ns, duration_ns;
};

/* Whole pages that stay untouched until something is recorded. */
struct gl_tally {
    _Alignas(GL_PAGE) struct gl_recorded recorded;
    _Atomic uint64_t cycles_by_barrier[GL_BARRIER_KINDS], cycles_by_trigger[GL_TRIGGERS];
    _Atomic uint64_t mark_ns, sweep_ns, cycle_cpu_ns, clone_cpu_ns, peak_heap_bytes;
    struct gl_floating {
        _Atomic uint64_t born, dirtied;
        _Atomic uint64_t last_born, last_dirtied; /* in the latest completed cycle */
    } floating;

    _Atomic(const char *) last_abandoned;
    struct gl_reason {
        _Atomic(const char *) text;
        _Atomic uint64_t cycles;
    } reasons[GL_REASONS];

    /* These three belong to the thread that runs the cycle. */
    struct gl_cycle_entry current;
    uint64_t delay_charged_ns[GL_DELAY_KINDS]; /* to earlier cycles */
    uint64_t faults_at_start;

    struct gl_estimate {
        _Atomic uint64_t count, total_ns;
    } estimated_faults;
    _Atomic uint64_t warmup_delay_ns[GL_DELAY_KINDS]; /* which only the cycles show */
    _Atomic uint64_t pauses_by_kind[GL_PAUSE_KINDS], pauses_by_band[GL_PAUSE_BANDS];
    struct gl_histogram pauses, pause_parts[GL_PAUSE_PARTS], delays[GL_DELAY_KINDS];
    struct gl_utilisation utilisation;
};

/* About 2 MiB in all, touched as it fills. */
enum { GL_KEPT_CYCLES = 4096, GL_KEPT_PAUSES = 16384, GL_KEPT_DELAYS = 16384 };

/* What a forked child keeps. The rings keep nothing without `events` or `control`. */
struct gl_run {
    const struct gl_options *options;
    uint64_t start_ns, warmup_ns;
    struct gl_event_ring cycles, pauses, delays;
};

extern struct gl_tally gl_tally;
extern struct gl_run gl_run;

/* The CPU time of the process, the collector's included. */
uint64_t gl_run_cpu_ns(uint64_t collector_cpu_ns);

void gl_stats_put_json(struct gl_json *json, const char *key, const struct gl_gauges *gauges,
                       const char *program);

void gl_log_trace_line(const struct gl_cycle_entry *cycle);

#endif
