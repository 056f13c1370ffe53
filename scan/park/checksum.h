/* checksum.h - sums that tell whether memory has changed. Words of zero add nothing, so it does not
 * matter which untouched pages are left out. For the thread that runs the cycle. */
#ifndef GL_CHECKSUM_H
#define GL_CHECKSUM_H

#include "scan/os/sys.h"

/* Of the words of `range`, as `contents` holds them. The sums of parts add up to the whole's. */
uint64_t gl_checksum_of_copy(struct gl_range range, const void *contents);

/* These two return 0 if the memory cannot be read. The second reads only the touched pages. */
uint64_t gl_checksum_of(struct gl_range range);
uint64_t gl_checksum_of_pages(struct gl_range range);

#endif
