/* cycle.h - one collection, from the first pause to the end of the sweep.
 *
 * One thread at a time runs cycles: the collector's, or a program thread where there is none.
 * Functions that return a string return NULL, or a static one that says why the cycle is lost. */
#ifndef GL_CYCLE_H
#define GL_CYCLE_H

#include "scan/cycle/inspect.h"
#include "scan/mark/marking.h"
#include "scan/pacer/pacer.h"
#include "scan/park/parking.h"
#include "scan/roots/roots.h"
#include "scan/threads/stop.h"

struct gl_cycle {
    /* What lasts from cycle to cycle. */
    struct gl_heap *heap;
    const struct gl_options *options;
    const struct gl_sweep_observer *observer;
    struct gl_marking marking;
    struct gl_roots roots;
    struct gl_pacer pacer;
    struct gl_parking parking;
    const char *_Atomic halted;       /* why nothing more is reclaimed */
    _Atomic bool interrupted;         /* asks the cycle to give up */
    const struct gl_barrier *barrier; /* in use, or still armed for a minor cycle */
    bool marks_stick;                 /* the marks are those of a completed cycle */
    unsigned failures;                /* abandoned cycles in a row */
    unsigned slack_percent;           /* the heap's at the last verdict, when it was fullest */
    unsigned markers, markers_stopped;

    /* This cycle. */
    struct gl_thread *self; /* the program thread that runs it, if any */
    struct gl_cycle_record record;
    struct gl_stop stop;
    struct gl_pause_record pause;
    size_t first_pass_bytes; /* marked by the first pass, or so far */
    size_t last_root_bytes;  /* queued by the last pass over the roots */
    size_t judged_bytes;     /* in use at the verdict */
    bool passed;
    bool holding; /* allocation waits, so that the rescans can catch up */
};

/* With `complete`, the cycle is a major one. */
const char *gl_cycle_run(struct gl_cycle *cycle, enum gl_trigger trigger, bool complete);

/* Disarms, and lets go of the markers and the barrier's descriptors. */
void gl_cycle_leave(struct gl_cycle *cycle);

/* ---- For the ways of marking ---- */

extern const char gl_cycle_interrupted[];

/* A pause is recorded when it is released, or when it fails. */
const char *gl_cycle_stop(struct gl_cycle *cycle, enum gl_pause_kind kind);
void gl_cycle_release(struct gl_cycle *cycle);

/* Before marking: asks the kernel what it holds, and sets how far the roots are pursued. */
const char *gl_cycle_prepare(struct gl_cycle *cycle, bool exact);

/* Surveys the roots, and queues them. */
const char *gl_cycle_list_roots(struct gl_cycle *cycle, bool detailed);
const char *gl_cycle_queue_roots(struct gl_cycle *cycle, struct gl_root_pass pass);

/* For gl_marking_drain while the program runs: lets the heap grow as marking proceeds. */
bool gl_cycle_pace(void *cycle);

/* With the world stopped: marks what is left, whatever it takes. `share` is that of the roots. */
const char *gl_cycle_finish_marking(struct gl_cycle *cycle, enum gl_root_share share);

/* With the world stopped: the blocks that exist now are those that the sweep will judge. */
void gl_cycle_give_verdict(struct gl_cycle *cycle);

/* Each ends with the verdict: every reachable block of an earlier epoch is marked. */
const char *gl_mark_concurrently(struct gl_cycle *cycle);
const char *gl_mark_in_clone(struct gl_cycle *cycle);

/* The same without a barrier, and so only for nearly every such block. */
const char *gl_mark_optimistically(struct gl_cycle *cycle);

/* After the verdict, with the program running. */
void gl_look_again(struct gl_cycle *cycle);

/* With the world stopped and marking done: marks again, and aborts if a block was missed. */
void gl_verify_marks(struct gl_cycle *cycle);

/* ---- Parking, in the modes that do it (moves.c) ---- */

void gl_cycle_init_parking(struct gl_cycle *cycle, const char *directory);

/* Runs `work` where it may stop the world, and use /proc and the store. */
void gl_cycle_move_pages(struct gl_cycle *cycle, void (*work)(struct gl_parking *parking));

#endif
