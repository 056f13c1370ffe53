/* launch.h - starting a program under the collector. Every function exits with a message when it
 * cannot do its job. */
#ifndef TOOLS_LAUNCH_LAUNCH_H
#define TOOLS_LAUNCH_LAUNCH_H

#include "scan/options/options.h"

#include <sys/resource.h>
#include <sys/types.h>

/* Settings are "key=value:..." or NULL. Later ones win: control=1, `defaults`, the inherited
 * GLEANER_OPTIONS, `flags`, `required`. */
struct launch {
    char **program;                                /* CMD and its arguments */
    const char *defaults;                          /* the command's preferences */
    const char *flags;                             /* arguments.options */
    const char *required;                          /* what the command cannot work without */
    const char *census;                            /* its file, or NULL */
    bool bare;                                     /* under plain glibc, as a baseline */
    bool quiet;                                    /* with /dev/null for stdin and stdout */
    void (*started)(pid_t program, void *context); /* or NULL; runs with signals blocked */
    void *context;
};

struct outcome {
    pid_t pid;
    int status;       /* as a shell reports it: the exit code, or 128 + signal */
    int signal;       /* what killed the program, or 0 */
    int interruption; /* SIGINT, SIGTERM or SIGHUP if this process got one meanwhile, or 0 */
    uint64_t wall_ns;
    struct rusage usage;
};

/* The options that the program would run with. */
void launch_options(const struct launch *launch, struct gl_options *options);

/* Replaces this process. */
_Noreturn void launch_exec(const struct launch *launch);

/* Runs the program as a child, passes signals on to it, and waits for its end. */
struct outcome launch_wait(const struct launch *launch);

/* The same, with the file of the option `key` going to a new scratch directory, as KEY.PID.STAMP,
 * in place of `required`. Refuses a flag that names another file. */
struct outcome launch_capturing(struct launch launch, const char *key, const char **directory);

/* Ends this process as the program ended: with its exit code, or by its signal. */
_Noreturn void launch_exit_like(const struct outcome *outcome);

/* The library beside this executable or installed with it, for the caller to free; or NULL. */
char *launch_find_library(void);

#endif
