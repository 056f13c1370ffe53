/* analysis.h - the part of a report that is made in a clone of the process. */
#ifndef GL_ANALYSIS_H
#define GL_ANALYSIS_H

#include "scan/report/focus.h"
#include "scan/report/writer.h"
#include "scan/runtime/requests.h"

/* What the last report of a kind showed. A zeroed one stands for no report. */
struct gl_baseline {
    struct gl_groups groups;
    uint64_t time_ns;
};

struct gl_heap_survey {
    bool of_heap; /* else of leaks */
    const struct gl_baseline *baseline;
    struct gl_writer *writer; /* the clone goes on with this stream, and ends it */
    bool with_profile;
    int findings_fd;
};

/* What the clone leaves for the process in `findings_fd`; the groups follow. */
struct gl_findings {
    struct gl_headcount census;
    struct gl_amount leaked; /* without what stacks in use account for */
    size_t group_count;
};

/* A gl_inspector, whose context is a gl_survey. */
bool gl_survey_inspect(struct gl_heap *heap, struct gl_inspection *inspection, void *context);

#endif
