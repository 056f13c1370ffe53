/* merge.h - from the events of each process of a run to one "pauses" document. */
#ifndef TOOLS_STATS_MERGE_H
#define TOOLS_STATS_MERGE_H

#include <jansson.h>

struct merge;

struct merge *merge_begin(void);

/* Takes over a checked events document. The first is that of the process that was started. */
void merge_add(struct merge *merge, json_t *events);

/* Frees `merge`. Returns NULL if nothing was added. */
json_t *merge_end(struct merge *merge);

/* The stats of several processes in one. Its percentiles are the highest among theirs. */
json_t *stats_total(const json_t *processes);

#endif
