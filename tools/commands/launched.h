/* launched.h - runs a command, and says of each of its processes which file it left, or why none.
 */
#ifndef TOOLS_COMMANDS_LAUNCHED_H
#define TOOLS_COMMANDS_LAUNCHED_H

#include "tools/cli/arguments.h"
#include "tools/launch/launch.h"
#include "tools/report/report.h"

#define FLAG_WAIT                                                                     \
    {                                                                                 \
        "wait", "TIME", "wait this long for processes that outlive CMD (default: 2s)" \
    }

struct launched_process {
    struct process_row row; /* `unchecked` is "" if there is a file */
    const char *path;
    bool original; /* the started process, or a fork of it that ran no other program */
};

/* The started process comes first. */
struct launched {
    struct outcome outcome;
    struct launched_process *processes;
    size_t count;
    struct report *texts; /* owns the strings */
};

/* `key` is the option that names the file: "dump" or "stats". */
struct launched launched_run(const struct arguments *arguments, const char *defaults,
                             const char *key);
void launched_free(struct launched *launched);

#endif
