/* census.h - every process of a launched command, from the file of scan/report/census.h. */
#ifndef TOOLS_LAUNCH_CENSUS_H
#define TOOLS_LAUNCH_CENSUS_H

#include "tools/launch/launch.h"

#include <stdint.h>

struct member {
    pid_t pid, parent_pid; /* in its own pid namespace, which is the next */
    uint64_t pid_namespace;
    uint64_t id; /* of the last program in it that had the library, or 0 */
    char *program, *command;
    char *next_file; /* that it went on to execute, which did not load the library; or NULL */
    bool original;   /* it runs what the started process does, and has been forked from that */
    bool ended;      /* with `status`, as wait gives it */
    int status;
    bool announced;     /* its parent or it itself has told of its beginning */
    long unheard_forks; /* children of its that have made no entry, if positive */
};

/* The started process comes first. */
struct census {
    struct member *members;
    size_t count;
};

/* Makes the file in a scratch directory, and returns its path for the caller to free. */
char *census_create(void);

struct census census_read(const char *path, const struct outcome *outcome);
void census_free(struct census *census);

/* Adds one that made no entry, and returns it. Earlier members move. */
struct member *census_add(struct census *census, pid_t pid);

/* For a member that has left no file, which would show that its exec failed: takes it to run
 * `next_file`, unless there is no such program. */
void member_conclude(struct member *member, bool is_first);

/* Why a member that is not running has left no file, for the caller to free. NULL if it was no
 * process of any account: a child of vfork that could execute nothing. */
char *member_excuse(const struct member *member);

#endif
