/* cycle.h - one collection, from the first pause to the end of the sweep. cycle.c tells it in
 * order.
 *
 * Ownership  One thread at a time runs cycles: the collector's, or a program thread where there is
 *            none. Other threads may set `halted` and `interrupted`, and read figures.
 * Failures   Functions that return a string return NULL, or a static one that says why the cycle
 *            is abandoned. */
#ifndef GL_CYCLE_H
#define GL_CYCLE_H

#include "scan/cycle/sweep.h"
#include "scan/mark/marking.h"
#include "scan/pacer/pacer.h"
#include "scan/roots/roots.h"
#include "scan/stats/stats.h"
#include "scan/threads/stop.h"

/* How fast the program may allocate during the rounds after the first (pacing.c). */
struct gl_round_pace {
    uint64_t start_ns, last_ns; /* of this round, and the length of the one before */
    size_t start_bytes, start_scanned_bytes, last_scanned_bytes;
    size_t last_grown_bytes, earlier_grown_bytes; /* in that one, and in the one before it */
    size_t most_bytes_per_ms; /* so that pre-cleaning can catch up; 0 stalls every thread */
    size_t marked_at_verdict; /* or 0 before it */
    unsigned patient_until_round;
    bool metered;
};

struct gl_cycle {
    /* What lasts from cycle to cycle. */
    struct gl_heap *heap;
    const struct gl_options *options;
    const struct gl_sweep_observer *observer;
    struct gl_marking marking;
    struct gl_roots roots;
    struct gl_pacer pacer;
    struct gl_parking parking;
    const char *_Atomic halted; /* why nothing more is reclaimed */
    _Atomic bool interrupted;   /* asks the cycle to give up */
    const struct gl_barrier
        *barrier;       /* NULL unless pages are tracked; may stay for a minor cycle */
    bool sticky_marks;  /* the marks are a completed cycle's, and a minor one keeps them */
    bool wake_sleepers; /* the next pause leaves no thread asleep */
    unsigned abandoned_in_a_row;
    unsigned slack_percent;            /* the heap's at the last verdict, when it was fullest */
    unsigned markers, markers_stopped; /* while the program runs, and in a pause */

    /* This cycle. */
    struct gl_thread *program_thread; /* that runs it, if the collector has no thread */
    struct gl_cycle_record record;
    struct gl_pacer_feedback feedback;
    struct gl_stop stop;          /* the latest */
    struct gl_pause_record pause; /* likewise */
    size_t first_pass_bytes;      /* marked by the first pass, or so far */
    size_t last_root_bytes;       /* queued by the last pass over the roots */
    size_t judged_bytes;          /* in use at the verdict */
    bool first_pass_done;
    size_t hurried_mappings; /* if mark termination was hurried: how many it looked at */
    bool cut_short;          /* it left grey blocks */
    struct gl_round_pace pace;
};

/* The failure of a cycle that only gave way. */
extern const char gl_cycle_interrupted[];

/* The caller has set `heap`, `options`, `observer` and `pacer`. `store` is a directory. */
void gl_cycle_init(struct gl_cycle *cycle, struct gl_range own_data, const char *store);

/* `marking` must be initialised. Only a cycle that the heap's size starts may be a minor one. */
const char *gl_cycle_run(struct gl_cycle *cycle, enum gl_trigger trigger);

/* Runs `work` where it may stop the world, and use /proc and the store. */
void gl_cycle_move_pages(struct gl_cycle *cycle, void (*work)(struct gl_parking *parking));

/* The same between cycles. */
void gl_cycle_move_pages_when_idle(struct gl_cycle *cycle,
                                   void (*work)(struct gl_parking *parking));

/* Disarms, and lets go of the markers and the barrier's descriptors. */
void gl_cycle_leave(struct gl_cycle *cycle);

/* In a forked child, whose parent may have been at any point of a cycle. */
void gl_cycle_after_fork(struct gl_cycle *cycle);

#endif
