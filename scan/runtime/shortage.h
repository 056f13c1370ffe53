/* shortage.h - what is tried before a request for memory or addresses fails. */
#ifndef GL_SHORTAGE_H
#define GL_SHORTAGE_H

#include <stdbool.h>
#include <stddef.h>

/* At start-up: `observer` is to run on the program's thread when the kernel has refused memory,
 * before room is made. It returns whether it has given some up. */
void gl_shortage_watch(bool (*observer)(void));

/* After malloc has failed to get `bytes`: runs a full cycle and returns free pages. Returns false
 * if there is no point in trying again. */
bool gl_collector_make_room(size_t bytes);

/* Unmaps the free parts of the heap, for a program thread whose request was refused. It may wait
 * for a cycle to end. Returns whether the request is worth repeating, and leaves errno alone. */
bool gl_return_addresses(void);

/* The same, for a call that also fails for other reasons: does nothing without a resource limit. */
bool gl_return_addresses_if_limited(void);

/* After a mapping of the program's has failed: tells the observer, and then does the same. */
bool gl_make_way_for_mapping(void);

#endif
