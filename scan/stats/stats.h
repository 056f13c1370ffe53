/* stats.h - records what the collector did. statistics.def lists the figures.
 *
 * Recording allocates nothing and takes no lock. Pauses and cycles have one writer at a time, the
 * thread that runs the cycle; delays come from any thread, signal handlers included. Times are
 * CLOCK_MONOTONIC. */
#ifndef GL_STATS_H
#define GL_STATS_H

#include "scan/options/options.h"

#include <stdatomic.h>

enum gl_pause_kind {
    GL_PAUSE_START,  /* readies the threads for the barrier, or takes the snapshot */
    GL_PAUSE_RETRY,  /* a final pause that ran out of time, or a stop that failed */
    GL_PAUSE_FINAL,  /* ended the marking */
    GL_PAUSE_REPORT, /* took the snapshot for a report */
    GL_PAUSE_PARK,   /* moved pages to or from the store */
};

struct gl_pause_record {
    enum gl_pause_kind kind;
    uint64_t start_ns;
    uint64_t stop_ns, roots_ns, rescan_ns; /* parts of the total */
    uint64_t total_ns;
};

enum gl_trigger {
    GL_TRIGGER_GROWTH,
    GL_TRIGGER_LIMIT,
    GL_TRIGGER_PERIOD,
    GL_TRIGGER_REQUEST,
    GL_TRIGGER_NO_MEMORY,
};

/* Whether something other than the heap's size asked for the cycle. */
static inline bool gl_trigger_is_forced(enum gl_trigger trigger)
{
    return trigger != GL_TRIGGER_GROWTH && trigger != GL_TRIGGER_LIMIT;
}

struct gl_cycle_record {
    enum gl_barrier_kind barrier;
    enum gl_trigger trigger;
    const char *abandoned; /* a static string that says why, or NULL for a completed cycle */
    bool minor;
    bool overrun;                         /* the final pause had to outlast its target */
    uint64_t start_ns, marked_ns, end_ns; /* the sweep runs from marked_ns to end_ns */
    uint64_t cpu_ns;
    uint64_t heap_start_bytes, heap_peak_bytes, heap_end_bytes, live_bytes, goal_bytes, root_bytes;
    uint64_t unreachable_bytes, unreachable_blocks; /* reclaimed or not */
    uint64_t reclaimed_bytes, reclaimed_blocks;
    uint64_t parked_bytes, evicted_bytes; /* the gauges, at the end of the cycle */
    uint64_t born_bytes;                  /* not judged, since they were born after marking ended */
    uint64_t dirtied_bytes;               /* first reached by rescanning dirty pages or roots */
    uint64_t dirty_pages;
    unsigned rounds, markers, threads;
};

/* Time that a program thread lost outside the pauses. */
enum gl_delay_kind {
    GL_DELAY_FAULT,  /* in the handler for barrier faults */
    GL_DELAY_STALL,  /* marking or asleep in an allocation stall: an assist in the outputs */
    GL_DELAY_MEMORY, /* waiting for a cycle to end and free memory */
    GL_DELAY_KINDS,
};

/* What other modules keep, read when the stats are written. GL_OFF is written as null. */
struct gl_gauges {
#define RECORDED(key, ...)
#define GAUGE(key, ...) uint64_t key;
#define COMPUTED(key, ...)
#include "scan/stats/statistics.def"
    uint64_t collector_cpu_ns;
    const char *unfinished;  /* says that these are not the figures at exit, or NULL */
    const char *store_fault; /* why parked blocks stay in memory, or NULL */
    const char *halted;      /* a static string that says why nothing more is reclaimed, or NULL */
};

struct gl_recorded {
#define RECORDED(key, ...) _Atomic uint64_t key;
#define GAUGE(key, ...)
#define COMPUTED(key, ...)
#include "scan/stats/statistics.def"
};

/* Change a RECORDED row of statistics.def, from any thread or signal handler. */
#define GL_STATS_ADD(key, amount) \
    atomic_fetch_add_explicit(&gl_stats_recorded()->key, amount, memory_order_relaxed)
#define GL_STATS_SET(key, value) \
    atomic_store_explicit(&gl_stats_recorded()->key, value, memory_order_relaxed)
struct gl_recorded *gl_stats_recorded(void);

/* At start-up, and again in a forked child, which counts from zero. `options` outlives the stats.
 * It must be cheap, since every process runs it. */
void gl_stats_start(const struct gl_options *options);

/* Both, for each pause. The first is brief, and comes before the threads go on: afterwards their
 * delays could overtake it. */
void gl_stats_pause_ending(const struct gl_pause_record *pause);
void gl_stats_pause(const struct gl_pause_record *pause);

/* Also logs the cycle's line under trace=1. */
void gl_stats_cycle(const struct gl_cycle_record *cycle);

void gl_stats_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns);

/* Faults that the kernel handled alone (uffd, snapshot), whose time can only be estimated.
 * gl_stats_cycle adds those since the cycle's first pause. */
void gl_stats_estimated_faults(uint64_t count, uint64_t duration_ns);

/* The CPU time of a clone that has ended, which the clock of the process leaves out. */
void gl_stats_clone_cpu(uint64_t cpu_ns);

struct gl_totals {
    uint64_t cycles, abandoned_cycles, live_bytes, reclaimed_bytes, reclaimed_blocks;
    uint64_t pauses, pause_total_ns, pause_max_ns;
};

struct gl_totals gl_stats_totals(void);

/* Formats the stats JSON. Returns its length; GL_STATS_JSON_MAX always suffices. */
enum { GL_STATS_JSON_MAX = 16384 };
size_t gl_stats_json(const struct gl_gauges *gauges, const char *program, char *buffer,
                     size_t size);

/* Writes the `events` file: the stats, and the latest cycles, pauses and delays. Returns false on a
 * write error. */
bool gl_stats_write_events(const struct gl_gauges *gauges, const char *program, int fd);

#endif
