/* inspect.h - what the collector offers to reports, wrappers and the control socket. */
#ifndef GL_INSPECT_H
#define GL_INSPECT_H

#include "scan/mark/words.h"
#include "scan/roots/root.h"
#include "scan/stats/stats.h"

struct gl_inspection;

/* Runs in a copy-on-write clone of the process, which has one thread and no TLS, and shares the
 * service threads' descriptors. Nothing changes there, no lock is held, all heap memory is readable
 * with gl_words_each, and gl_own_alloc works. A slot's mark is GL_MARKED if it is reachable, else
 * GL_UNMARKED; epochs play no part. Writes are lost with the clone, so results leave through a
 * descriptor or a shared mapping made with MAP_SHARED | MAP_ANONYMOUS. */
typedef bool gl_inspector(struct gl_heap *heap, struct gl_inspection *inspection, void *context);

/* For an inspector: visits every candidate in every root. */
void gl_inspection_roots(struct gl_inspection *inspection, gl_root_visitor *visit, void *context);

/* The next three wait for the collector. They may be called from a service thread other than the
 * collector's own, or from a program thread that does not defer stops. They return NULL, or a
 * static string that says what went wrong. */

/* Runs a full cycle that starts after the call. */
const char *gl_collect_now(void);

/* Marks in a clone and runs `inspector` there. No sweep runs meanwhile. */
const char *gl_inspect(gl_inspector *inspector, void *context);

/* Runs `task` on the collector's thread between cycles, with the descriptors that a clone
 * shares. From there, gl_inspect runs at once. */
const char *gl_between_cycles(void (*task)(void *), void *argument);

struct gl_gauges gl_gauges(void);

/* Whether a seccomp filter has ended collection: only the allocator's system calls are safe. */
bool gl_collector_retired(void);

/* Before the kernel is first asked to write to the heap outside a system call. Lifts the mprotect
 * barrier for good. */
void gl_collector_asynchronous_io_begins(void);

/* What a sweep does with an unreachable block. Only of a kept one does each cycle tell again. */
enum gl_fate { GL_FATE_KEPT, GL_FATE_RECLAIMED, GL_FATE_PARKED };

/* Told by the sweeper, on its thread, about blocks that the program had not freed. */
struct gl_sweep_observer {
    /* One unreachable block that has a sample. */
    void (*sampled)(struct gl_slot slot, struct gl_sample sample, enum gl_fate fate);
    /* `count` unreachable blocks of one span that have none. */
    void (*unsampled)(unsigned class, size_t slot_size, size_t count, enum gl_fate fate);
    void (*finished)(void);
};

#endif
