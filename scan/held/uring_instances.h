/* uring_instances.h - io_uring instances that are driven through syscall().
 *
 * A mapping of our own would keep a closed ring and its sockets alive, so the queues are read
 * through the program's mappings during its calls, and mapped only for a moment in a survey.
 *
 * Locking  The ledger's lock guards the list of rings. The last three functions need it held;
 *          the others take it. */
#ifndef GL_URING_INSTANCES_H
#define GL_URING_INSTANCES_H

#include "scan/held/survey.h"

struct io_uring_params;

/* Around io_uring_setup. `result` is the descriptor, or negative. */
void gl_rings_creating(void);
void gl_rings_created(long result, const struct io_uring_params *parameters);

/* Before io_uring_enter, and after it without `submits`. */
void gl_rings_enter(int fd, unsigned flags, bool submits);

/* Around io_uring_register. */
void gl_rings_registering(void);
void gl_rings_registered(long result, int fd, unsigned opcode, uintptr_t argument, unsigned count);

/* In a forked child: other threads may have been inside either call. */
void gl_rings_after_fork(void);

/* The halves of a survey. The first returns whether the second is needed. */
bool gl_rings_survey(struct gl_survey *survey);
void gl_rings_find_closed(void);

/* Returns NULL, or why some ring's requests are unknown. */
const char *gl_rings_objection(void);

/* The same for one ring, which is mapped. */
const char *gl_rings_objection_to(uint64_t inode);

bool gl_rings_exist(void);

#endif
