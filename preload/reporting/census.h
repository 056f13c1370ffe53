/* census.h - writes this process's entries of the census (scan/report/census.h), if one is taken.
 *
 * Signals  Everything but the first function is async-signal-safe, and leaves errno alone. A
 * handler that interrupted gleaner writes nothing. */
#ifndef GL_CENSUS_WRITER_H
#define GL_CENSUS_WRITER_H

#include <stdbool.h>

/* From the constructor. */
void gl_census_start(int argument_count, char **arguments);

bool gl_census_is_taken(void);

/* In the parent and in the child, once stops are allowed again. */
void gl_census_fork(bool in_child);

/* Also from a child of vfork. `file` may be a bad address. */
void gl_census_exec(const char *file);

void gl_census_spawned(int child, const char *file);
void gl_census_reaped(int child, int status);

#endif
