/* audit.h - what an audit found, and its two renderings. */
#ifndef TOOLS_AUDIT_H
#define TOOLS_AUDIT_H

#include "tools/launch.h"

#include <jansson.h>
#include <stdio.h>

enum verdict { VERDICT_SAFE, VERDICT_UNSAFE, VERDICT_UNKNOWN };

struct audit {
    enum verdict verdict;
    struct outcome outcome;
    json_t *processes;    /* an array of stats documents, the started process's first */
    size_t still_running; /* of those */
    size_t unreadable;    /* stats files that were cut short */
};

/* The sum of one stats key over the processes. */
json_int_t audit_total(const struct audit *audit, const char *key);

void audit_write_text(FILE *out, const struct audit *audit);
void audit_write_json(FILE *out, const struct audit *audit);

#endif
