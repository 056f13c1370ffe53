/* scheduler.h - the process's one gl_cycle, and when it runs: by the heap's size, within the limit.
 *
 * Ownership  Unless noted, for whoever does the collector's work (collector_thread.h), or for a
 *            program thread that holds the collector's lock while nobody does. */
#ifndef GL_SCHEDULER_H
#define GL_SCHEDULER_H

#include "scan/cycle/cycle.h"
#include "scan/runtime/collector.h"

void gl_scheduler_init(const struct gl_collector_setup *setup);

/* For any thread. The cycle's `heap` is NULL before start-up. */
struct gl_cycle *gl_scheduler_cycle(void);
const struct gl_collector_setup *gl_scheduler_setup(void);

/* Returns NULL, or a static string that says why the cycle was abandoned. */
const char *gl_scheduler_run_cycle(enum gl_trigger trigger);

/* A task that runs the cycle which the heap's size asks for. */
void gl_scheduler_run_due_cycle(void *unused);

/* The size of the heap at which that one is due. */
size_t gl_scheduler_threshold(void);

/* For an allocating thread that finds it due. Returns false if another has already. */
bool gl_scheduler_want_cycle(void);
bool gl_scheduler_cycle_is_wanted(void);

/* Runs the periodic cycle if that is due. Returns how long it is until then, or 0 if one has run.
 */
uint64_t gl_scheduler_keep_period(void);

/* From a program thread, round its wait for the collector's thread to leave. */
void gl_scheduler_interrupt(void);
void gl_scheduler_end_interruption(void);

/* When the collector's thread begins its work, and while there is none. */
void gl_scheduler_resume(void);
void gl_scheduler_rest(void);

void gl_scheduler_watch_for_fall(size_t used_bytes);

/* The limit on the whole process, or GL_OFF. For any thread. */
uint64_t gl_scheduler_limit(void);

/* Returns NULL, or halts and returns why the seccomp filters allow no cycle. */
const char *gl_scheduler_heed_filters(void);

/* From now on no cycle runs. Any thread may ask for the reason, which is NULL until then. */
void gl_scheduler_retire(const char *reason);
const char *gl_scheduler_retirement(void);

/* With `at_once`, the child's next allocation starts the collector's thread. */
void gl_scheduler_after_fork(bool at_once);

#endif
