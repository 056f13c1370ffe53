/* parking.h - what the cycle does with condemned blocks when it may not reuse them: which spans go
 * to the store, and when they come back. docs/architecture.md has the argument.
 *
 * Ownership  The thread that runs the cycle, with descriptors stable (span.stable).
 * Fork       A child keeps the mappings of the store, and opens a file of its own when it evicts.
 * Invariant
 *   park.exact  Pages are replaced only in a pause, by the bytes that they hold in that pause, and
 *               only where the kernel is not using them (writers.h). No verdict is relied on. */
#ifndef GL_PARKING_H
#define GL_PARKING_H

#include "scan/heap/parked.h"
#include "scan/options/options.h"
#include "scan/os/own.h"
#include "scan/park/store.h"

/* Each run of evicted chunks is a mapping and splits another, of 65,530 that the program needs too.
 */
enum { GL_MOST_EVICTED_RUNS = 8192 };

/* How parking stops the world. */
struct gl_pauser {
    /* Returns false if it runs on. A thread stays asleep in a call that uses no withdrawn span. */
    bool (*stop)(void *context);
    void (*release)(void *context);
    /* After a pause or a write. Returns false if the rest of the work has to be given up. */
    bool (*go_on)(void *context);
    void *context;
};

struct gl_parking {
    struct gl_heap *heap;
    const struct gl_options *options;
    struct gl_pauser pauser;
    struct gl_store store;
    const char *_Atomic fault;     /* why the last eviction left blocks in memory */
    _Atomic size_t resident_bytes; /* condemned and not withdrawn, as of the last cycle */

    /* A span is evicted once the program has allocated this much since it fell idle. */
    size_t patience_bytes;
    uintptr_t looked_until; /* for uses, in turns */
    long major_faults;
    uint16_t pauses; /* a serial for a span's `held_in`; when it wraps, a span may wait in vain */

    /* This cycle. */
    bool thorough;              /* it is not growth that asks for it, so no amount is too small */
    bool tracks_writes;         /* the uffd barrier has the heap registered */
    bool watched;               /* and has kept it armed since before the verdict */
    uint32_t clock;             /* the bytes ever allocated, in chunks; never 0 */
    size_t condemned_bytes;     /* outside withdrawn spans */
    struct gl_vector evictable; /* of struct gl_span *: to be evicted, in address order */
    struct gl_vector mappings;  /* up to the heap's end */
    size_t other_mappings;      /* all but the store's, as the cycle found them */
    uint64_t deadline_ns;       /* of the current pause */
    size_t evicted_bytes, evicted_blocks;
    size_t departing_bytes; /* withdrawn, and still in memory */
};

/* What a sweep found in one span, in slots. */
struct gl_span_verdict {
    size_t condemned, newly_condemned;
    size_t reached, born; /* neither counts the condemned */
};

void gl_parking_init(struct gl_parking *parking, struct gl_heap *heap,
                     const struct gl_options *options, const char *directory);

/* A sweep begins, and then shows each span. */
void gl_parking_begin(struct gl_parking *parking, bool thorough);
void gl_parking_consider(struct gl_parking *parking, struct gl_span *span,
                         struct gl_span_verdict verdict);
void gl_parking_consider_withdrawn(struct gl_parking *parking, struct gl_span *span);

/* After the sweep: whether gl_parking_settle would do anything, and doing it. */
bool gl_parking_has_work(const struct gl_parking *parking);
void gl_parking_settle(struct gl_parking *parking);

/* Last, outside any pause: learns from the cycle, and logs a fault that is new. */
void gl_parking_end(struct gl_parking *parking);

/* Looks for touched pages: among all that are evicted, or among as many as is cheap. */
void gl_parking_look(struct gl_parking *parking, bool everywhere);

/* Brings the wanted spans back into memory. The rest are tried again after the next sweep. */
void gl_parking_recall(struct gl_parking *parking);

void gl_parking_after_fork(struct gl_parking *parking);

#endif
