/* audit_run.h - running an audit, and writing what it found. */
#ifndef TOOLS_AUDIT_AUDIT_RUN_H
#define TOOLS_AUDIT_AUDIT_RUN_H

#include "tools/launch/launch.h"
#include "tools/report/report.h"

#include <jansson.h>
#include <stdio.h>

enum conclusion { AUDIT_SAFE, AUDIT_UNSAFE, AUDIT_UNKNOWN };

/* Why a run without a false verdict proves nothing. */
enum doubt { DOUBT_NONE, DOUBT_NO_CYCLE, DOUBT_ABANDONED, DOUBT_UNWATCHED };

struct audit {
    enum conclusion conclusion;
    enum doubt doubt; /* of AUDIT_UNKNOWN */
    struct outcome outcome;
    json_t *processes;    /* an array of stats documents, the started process's first */
    size_t still_running; /* of those */
    size_t unreadable;    /* stats files that were cut short */
    /* From the processes with a false verdict that lived to write one. `in_use` has only the blocks
     * that were used. */
    struct report **reports;
    size_t report_count;
};

/* Runs the program under mode=audit. `wanted` is what the user set, and may name stats and dump
 * files to keep. */
struct audit audit_run(struct launch launch, const struct gl_options *wanted,
                       const char *debug_directory);
void audit_free(struct audit *audit);

json_int_t audit_figure(const json_t *process, const char *key);

/* Why one process's stats prove nothing. DOUBT_NONE for a process that never tried a cycle. */
enum doubt audit_doubt_about(const json_t *process);

/* The sum of one stats key over the processes. */
json_int_t audit_total(const struct audit *audit, const char *key);

void audit_write_text(FILE *out, const struct audit *audit);
void audit_write_json(FILE *out, const struct audit *audit);

/* The text, from what audit_write_json wrote. */
void audit_write_saved(FILE *out, const json_t *document);

#endif
