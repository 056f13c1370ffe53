/* selection.h - which of the evictable spans can be evicted now. */
#ifndef GL_SELECTION_H
#define GL_SELECTION_H

#include "scan/park/parking.h"

extern const char gl_too_many_mappings[];

/* Opens the store, and leaves those spans in `evictable`. Returns NULL, or a static string that
 * says why many or all were dropped. */
const char *gl_select_spans(struct gl_parking *parking);

#endif
