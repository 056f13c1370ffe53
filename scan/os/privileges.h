/* privileges.h - the collector's threads give up what the program gives up.
 *
 * The kernel keeps privileges for each thread. These are for a program thread whose own call has
 * just succeeded, and return false if some service thread could not follow. */
#ifndef GL_PRIVILEGES_H
#define GL_PRIVILEGES_H

#include "scan/os/sys.h"

/* Copies the caller's capabilities and, unless its call was capset, its user and group ids. After
 * capset, what the thread `leader` has stays permitted, for following its later calls; 0 is none.
 */
bool gl_privileges_copy(long number, int leader);

/* Has every service thread make the same call. */
bool gl_privileges_repeat(long number, const long args[static 5]);

/* If the caller is the program's only thread, gives the service threads its very seccomp filters.
 * Equal ones of their own would make the program's next TSYNC fail. */
bool gl_privileges_share_filters(void);

/* False if the kernel will not tell. */
bool gl_is_undumpable(void);

void gl_privileges_after_fork(void);

#endif
