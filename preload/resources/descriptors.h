/* descriptors.h - the stack that opened each of the program's descriptors. The contract is that of
 * tracking.h, but for the lock: an entry is one word.
 *
 * Fork  The child keeps the ledger, as it keeps the descriptors. */
#ifndef GL_RESOURCE_DESCRIPTORS_H
#define GL_RESOURCE_DESCRIPTORS_H

#include "preload/resources/tracking.h"

/* At start-up, once the table of stacks is open. */
void gl_descriptors_start(void);

/* After a call that may have opened `fd`, which it returns. Leaves errno alone, as does the next.
 */
int gl_descriptor_opened(int fd);

/* Before the call, since afterwards the number may be another thread's. */
void gl_descriptor_closing(int fd);

/* From the collector's thread: writes those that are still open. */
void gl_descriptors_write(struct gl_writer *writer);

#endif
