/* census.h - the file in which the processes of a launched command say what becomes of them, so
 * that the tool can name those that leave no report.
 *
 * The tool makes the file, and names it in GL_CENSUS_VARIABLE. Each entry is one appending write: a
 * gl_census_entry, and then its text. Tool and library are of one release. */
#ifndef GL_CENSUS_H
#define GL_CENSUS_H

#include <stdint.h>

#define GL_CENSUS_VARIABLE "GLEANER_CENSUS"

enum { GL_CENSUS_TEXT_MAX = 1024 };

enum gl_census_event {
    /* Text: the program's name, and then its arguments, each with a NUL. */
    GL_CENSUS_STARTED = 1, /* a program has loaded the library */
    GL_CENSUS_FORKED,      /* from the child */
    /* No text. The child may not run before its parent has ended. */
    GL_CENSUS_FORKING,
    /* Text: the file, with its directory unless it is sought in PATH. */
    GL_CENSUS_EXEC,    /* which may fail */
    GL_CENSUS_SPAWNED, /* `child`, which may have started already */
    /* No text. */
    GL_CENSUS_REAPED, /* `child`, with `status` */
};

struct gl_census_entry {
    uint32_t event, text_size;
    int32_t pid, parent_pid, child, status;
    uint64_t pid_namespace;   /* its inode, or 0 */
    uint64_t id, forked_from; /* as in gl_raw_process */
};

#endif
