/* outcome.h - what one report leaves for the next: a baseline, and where to sample more.
 *
 * Ownership  The caller's. An analysis runs in a clone, so its outcome comes back through a file.
 * Locking    None. */
#ifndef GL_OUTCOME_H
#define GL_OUTCOME_H

#include "scan/report/focus.h"

struct gl_outcome {
    struct gl_groups groups;
    struct gl_leak_counts counts; /* of a leak report, as is the next */
    struct gl_amount leaked;      /* without what stacks in use account for */
};

/* What the last report of a kind showed. A zeroed one stands for no report. */
struct gl_baseline {
    struct gl_groups groups;
    uint64_t time_ns;
};

/* `fd` is an empty file. Loading fails without memory, and then leaves nothing to free. */
bool gl_outcome_save(const struct gl_outcome *outcome, int fd);
bool gl_outcome_load(struct gl_outcome *outcome, int fd);

/* For a heap report: samples more of the sizes that have grown without a certain stack. */
void gl_outcome_focus_on_growth(const struct gl_outcome *outcome,
                                const struct gl_baseline *baseline, struct gl_focus *focus);

/* Takes over the outcome's groups. */
void gl_baseline_replace(struct gl_baseline *baseline, struct gl_outcome *outcome);

#endif
