/* gauges.h - the statistics that other modules keep, gathered for the outputs. For any thread. */
#ifndef GL_GAUGES_H
#define GL_GAUGES_H

#include "scan/stats/stats.h"

struct gl_gauges gl_gauges(void);

/* The program has freed something that is no block. Returns how often it did so before. */
uint64_t gl_count_bad_free(void);

/* It has freed a block that the collector had reclaimed. */
void gl_count_reclaimed_free(void);

/* A forked child counts from zero. */
void gl_gauges_after_fork(void);

#endif
