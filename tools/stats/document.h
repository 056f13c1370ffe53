/* document.h - the JSON documents that hold measurements, told apart by their "kind":
 *
 *   stats       the summary of one process, written by the library
 *   events      that summary and the latest cycles, pauses and delays, written by the library
 *   pauses      the stats keys for a whole run, and the events of its "processes"
 *   comparison  several "runs" of one command
 *   processes   the stats of several "processes"; of a tree, also their "total" and the "unchecked"
 */
#ifndef TOOLS_STATS_DOCUMENT_H
#define TOOLS_STATS_DOCUMENT_H

#include "tools/io/problem.h"

#include <jansson.h>

enum { DOCUMENT_VERSION = 1 };

/* The path of each distribution's buckets in an events document, and of its figures in stats. */
enum { DISTRIBUTIONS = 7 };
extern const struct distribution {
    const char *buckets, *figures;
} distributions[DISTRIBUTIONS];

json_t *document_create(const char *kind);
bool document_is(const json_t *document, const char *kind);

/* Whether the document is of this kind, of a known version, and has what its readers rely on. */
bool document_check(json_t *document, const char *kind, struct problem *problem);

/* Takes over `text`, which may be NULL after a failure that `problem` already describes. */
json_t *document_parse(char *text, size_t size, const char *kind, struct problem *problem);

/* A path is keys with dots between them: "pause_us.p99". What is absent is NULL, 0 or "". */
json_t *value_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);
const char *string_at(const json_t *object, const char *path);

/* Whether the figures of parking say anything. Older documents lack them. */
bool stats_show_parking(const json_t *stats);

/* All the time lost outside pauses, estimates included. */
double stats_delay_us(const json_t *stats);

/* The collector's part of the CPU time, from 0 to 1. */
double stats_cpu_share(const json_t *stats);

/* From `curve`, "mmu" or "mmu_with_delays". */
double stats_utilisation(const json_t *stats, const char *curve, double window_us);

#endif
