/* trial.h - running a program once and gathering what its processes recorded. */
#ifndef TOOLS_PAUSES_TRIAL_H
#define TOOLS_PAUSES_TRIAL_H

#include "tools/pauses/load.h"

#include <jansson.h>

/* Returns a "pauses" document, with "load" if there is one and "advice" if no cycle completed; or
 * NULL, after a notice, if no process left a record. */
json_t *trial_run(struct launch launch, struct load *load, struct outcome *outcome);

/* Runs the program under glibc and under each setting of `choice`, "KEY" or "KEY=A,B,...", and
 * returns a "comparison" document with the median of `rounds` runs of each. */
struct arguments;
json_t *trial_compare(const struct arguments *arguments, struct load *load, const char *choice,
                      size_t rounds);

#endif
