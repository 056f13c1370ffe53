/* writers.h - a pause in which nothing else uses the pages that are being replaced.
 *
 * Stopping the threads is not enough. The kernel goes on with the call of a thread that was left
 * asleep, and with asynchronous requests; and a pinned page goes on receiving bytes after it was
 * unmapped. Where their buffers are known, those spans are left alone. Where they are not, all are.
 *
 * Functions that return a string return NULL, or a static one that says why no page may move. */
#ifndef GL_WRITERS_H
#define GL_WRITERS_H

#include "scan/park/parking.h"

extern const char gl_writers_would_not_stop[];

/* Before the pauses: reads the heap's mappings with their flags. */
const char *gl_writers_check(struct gl_parking *parking);

/* Whether that found nothing done to these pages that a new mapping would undo, or that keeps
 * them off the disk. */
bool gl_writers_left_plain(const struct gl_parking *parking, struct gl_range pages);

/* Returns NULL with the world stopped. With `in_use`, what threads point to may move too. */
const char *gl_writers_stop(struct gl_parking *parking, bool in_use);

/* For `watched` pages. The barrier misses a transfer into pages that were pinned before it was
 * armed, so the first holds what the threads pointed to at the verdict. The second adds the spans
 * that were written since, in a pause or after the first. */
void gl_writers_recollect(struct gl_parking *parking);
void gl_writers_hold_written(struct gl_parking *parking, struct gl_range pages);

/* A gl_range_visitor that adds the spans of changed pages. */
void gl_writers_hold_pages(void *parking, struct gl_range pages);

/* Whether the last pause or recollection found the span in use. */
GL_INLINE bool gl_writers_hold(const struct gl_parking *parking, const struct gl_span *span)
{
    return span->held_in == parking->pauses;
}

GL_INLINE void gl_writers_release(const struct gl_parking *parking)
{
    parking->pauser.release(parking->pauser.context);
}

#endif
