/* blind_spots.h - the memory that a program manages without gleaner's malloc, of which a report
 * must not seem to speak. */
#ifndef GL_BLIND_SPOTS_H
#define GL_BLIND_SPOTS_H

#include "scan/report/writer.h"

/* From the constructor. */
void gl_blind_spots_start(void);

/* Whether the program has a malloc of its own, and gleaner's was never called. */
bool gl_saw_no_allocation(void);

/* In a clone: a warning for each. `account` may be NULL. */
void gl_blind_spots_write(struct gl_writer *writer, const struct gl_raw_account *account);

#endif
