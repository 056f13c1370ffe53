/* remedies.h - what would help a program that missed its pause target. */
#ifndef TOOLS_STATS_REMEDIES_H
#define TOOLS_STATS_REMEDIES_H

#include <jansson.h>

/* From stats or a "pauses" document: a list of {of, cause, text}, for the longest stall and then
 * the longest pause. It is empty if both met the target. */
json_t *remedies_of(const json_t *stats);

/* How a key of a stall's "parts_us" reads in a sentence. An unknown one is returned as it is. */
const char *stall_part_phrase(const char *part);

/* The key of the largest of `parts`, or NULL if there are none. */
const char *largest_part(json_t *parts);

#endif
