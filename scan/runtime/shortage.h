/* shortage.h - giving the free parts of the heap back to a process that is short of addresses. */
#ifndef GL_SHORTAGE_H
#define GL_SHORTAGE_H

#include <stdbool.h>

/* For a program thread whose request for memory was refused. It may wait for a cycle to end.
 * Returns whether the request is worth repeating, and leaves errno alone. */
bool gl_return_addresses(void);

/* The same, for a call that also fails for other reasons: does nothing without a resource limit. */
bool gl_return_addresses_if_limited(void);

#endif
