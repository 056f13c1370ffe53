/* interval.h - the pauses and delays between two readings of a running process. */
#ifndef TOOLS_STATS_INTERVAL_H
#define TOOLS_STATS_INTERVAL_H

#include <jansson.h>
#include <stdbool.h>

/* Both are checked events documents of one process. Rewrites `events` as if all up to `before` had
 * been warm-up. Returns false if its timeline has lost some of the interval: counts and percentiles
 * are then still whole, but the longest stall and the utilisation are of the rest. */
bool interval_narrow(json_t *events, const json_t *before);

#endif
